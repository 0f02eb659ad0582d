/* A target plugin is a shared object that exports onncc_plugin_register and links libonncc.
 *
 * Every struct that is passed here is copied. Every string is kept, and so is whatever a struct
 * points to. */
#ifndef ONNCC_PLUGIN_H
#define ONNCC_PLUGIN_H

#include "onncc/emit.h"
#include "onncc/pass.h"
#include "onncc/platform.h"

/* It rises when a release adds to the SDK. The library loads plugins built for this version or an
 * earlier one. */
#define ONNCC_ABI_VERSION 1

typedef struct onncc_registry onncc_registry;
typedef struct onncc_target onncc_target;

/* Defined by the plugin. Declares its targets and returns ONNCC_ABI_VERSION. */
__attribute__((visibility("default"))) int onncc_plugin_register(onncc_registry *registry);

/* `long_name` is hardware-environment-tool, such as "x86_64-linux-cc". */
onncc_target *onncc_target_add(onncc_registry *registry, const char *name, const char *long_name,
                               const char *summary);

typedef enum onncc_option_type {
    ONNCC_OPTION_BOOL,
    ONNCC_OPTION_INT,
    ONNCC_OPTION_CHOICE,
    ONNCC_OPTION_TEXT,
    ONNCC_OPTION_FILE, /* a path for onncc_file_read */
} onncc_option_type;

/* An option that users set with -X name=value. */
typedef struct onncc_option {
    size_t size; /* sizeof(onncc_option) */
    const char *name;
    onncc_option_type type;
    const char *fallback; /* as a user would write it; NULL leaves a text or a file unset */
    const char *help;
    const char *choices; /* ONNCC_OPTION_CHOICE: separated by spaces */
    int64_t min, max;    /* ONNCC_OPTION_INT */
} onncc_option;

typedef enum onncc_phase {
    ONNCC_SELECT,   /* claim nodes; afterwards unclaimed composites become primitives */
    ONNCC_SCHEDULE, /* order and split nodes */
    ONNCC_ALLOCATE, /* check that the plan fits, and retry if it does not */
    ONNCC_EMIT,     /* add files to the bundle */
} onncc_phase;

/* What a target's convolutions and matrix products can compute in. */
enum { ONNCC_IN_F32 = 1 << 0, ONNCC_IN_F16 = 1 << 1, ONNCC_IN_INT8 = 1 << 2 };

/* The default is ONNCC_IN_F32 | ONNCC_IN_INT8. A model that needs another is refused, with the
 * flags that would convert it. */
void onncc_target_set_precisions(onncc_target *target, unsigned precisions);
/* `describe` is called for each job, once its options are known. The target needs a runtime with
 * state. */
void onncc_target_set_platform(onncc_target *target,
                               void (*describe)(onncc_job *job, onncc_platform *platform));
void onncc_target_add_option(onncc_target *target, const onncc_option *option);
void onncc_target_add_op(onncc_target *target, const onncc_op_def *op);
/* The passes of a phase run in the order in which they are added. */
void onncc_target_add_pass(onncc_target *target, onncc_phase phase, const onncc_pass *pass);
/* Adds one of the library's passes, as `onncc-opt --list` names them. docs/plugins.md says which
 * of those stay from release to release. */
void onncc_target_add_core_pass(onncc_target *target, onncc_phase phase, const char *name);
void onncc_target_set_runtime(onncc_target *target, const onncc_runtime *runtime);

/* Gives the integer layers that no pass claims the core's fused kernels for a processor, and builds
 * the bundle for it: "native", or one that `onncc targets c` lists. NULL adds the option -X cpu. */
void onncc_target_set_host(onncc_target *target, const char *cpu);

/* A memory that is nearer than the main one, which is named "arena". */
typedef struct onncc_memory {
    size_t size; /* sizeof(onncc_memory) */
    const char *name;
    size_t capacity; /* `--budget NAME=SIZE` overrides it */
} onncc_memory;

/* Add the nearest first. One named "arena" gives the main memory a capacity. */
void onncc_target_add_memory(onncc_target *target, const onncc_memory *memory);

/* For a pass that needs the analysis "arena": its size, and where a tensor lies in its level, or a
 * constant among the weights. */
size_t onncc_job_arena_bytes(const onncc_job *job);
size_t onncc_value_offset(const onncc_job *job, const onncc_value *value);

#endif
