/* Writing a target's share of a C bundle.
 *
 * The core writes the header, the weights, the Makefile, the harness and one function a layer. An
 * operator's emitter fills in that function's body. The body may return a non-zero status.
 * The onncc_write functions copy what they are given, and the texts that they return are the job's.
 */
#ifndef ONNCC_EMIT_H
#define ONNCC_EMIT_H

#include "onncc/build.h"

/* Appends one line. Text from the model must never reach `format` or its arguments. */
void onncc_write_line(onncc_writer *writer, const char *format, ...) ONNCC_PRINTF(2, 3);
/* A C expression of type `void *` for a tensor's first element. */
const char *onncc_write_address(onncc_writer *writer, const onncc_value *value);
/* The same for the node's scratch, or "NULL" if it asked for none. */
const char *onncc_write_scratch(onncc_writer *writer, const onncc_node *node);
/* A C expression for exactly this number, infinities and NaN included. */
const char *onncc_write_real(onncc_writer *writer, double number);
/* A C expression that points to the runtime's state. */
const char *onncc_write_state(onncc_writer *writer);
/* Ships these of the runtime's optional files, which are separated by spaces. */
void onncc_write_needs(onncc_writer *writer, const char *files);

/* Appends to the declarations in the bundle's own header. The text is copied. */
void onncc_bundle_append_header(onncc_job *job, const char *text);
/* Appends to the bundle's own source, after the layers and the functions of its API. The text is
 * copied. */
void onncc_bundle_append_source(onncc_job *job, const char *text);

/* A file embedded in a plugin. onncc-embed makes a list of them, which ends with a NULL name. */
typedef struct onncc_source {
    const char *name;
    const char *text;
} onncc_source;

/* The text of one of them, which is the list's, or NULL. */
const char *onncc_source_text(const onncc_source *sources, const char *name);
/* Replaces @name@ by the bundle's name, and @NAME@ by the same in capitals. The result is the
 * job's. */
const char *onncc_template_fill(onncc_job *job, const char *text);

/* Adds such a list to the bundle. A name with no folder goes in main/, unless it ends in ".mk". The
 * bundle's Makefile includes "target.mk". The names are copied, and the texts are kept. */
void onncc_bundle_add(onncc_job *job, const onncc_source *files);

/* Code that ships in the runtime/ folder of every bundle of a target.
 *
 * A function declared on a line that starts with RUNTIME_API, in a header that includes
 * "symbols.h", gets the model's name as a prefix. That lets two bundles link together. */
typedef struct onncc_runtime {
    size_t size;               /* sizeof(onncc_runtime) */
    const onncc_source *files; /* may be NULL */
    const char *header;        /* the one that layers include; may be NULL */
    const char *flags;         /* for the compiler and the linker; may be NULL */
    /* Optional state inside the model's context. With "chip", the header declares chip_state,
     * int chip_open(chip_state *), int chip_use_threads(chip_state *, int), and
     * void chip_close(chip_state *). Zero means success. A platform's has more: see tiles.h. */
    const char *state_prefix;
    size_t state_bytes; /* at least sizeof(chip_state); the bundle asserts it */
    /* Of the arena, the weights and scratch: a power of two from 8 up, or 0 for 64. A tensor may
     * lie within another, and then only its elements are aligned. */
    size_t alignment;
    /* A device has its own copy of the arena and the weights. The core's NAME_init is then the
     * static function `prepare`, and an emit pass appends one that also loads the device. The
     * header declares const char *chip_problem(const chip_state *), which explains a failure, and
     * int chip_reveal(chip_state *, void *result, size_t bytes), which fetches the last layer's
     * result for an observer. A problem that starts with "no device: " is the machine's, and makes
     * `onncc plugin check` skip. */
    bool mirrors_arena;
    /* The files that ship only if an emitter needs them, separated by spaces; may be NULL. */
    const char *optional_files;
} onncc_runtime;

#endif
