/* An emulator of NVDLA, its firmware and NVIDIA's runtime. docs/nvdla-emulator.md is the manual.
 *
 * Loading checks every descriptor, and turns each of its cubes into an access that lies within its
 * memory, so the engines themselves check no bounds. Running adds what depends on order or data. */
#ifndef NVDLA_EMU_H
#define NVDLA_EMU_H

#include "dla_cost.h"
#include "dla_loadable.h"
#include "symbols.h"

typedef enum {
    EMU_FINE,
    EMU_DAMAGED,
    EMU_WRONG_CONFIG,
    EMU_TOO_LARGE,
    EMU_NOT_EMULATED,
    EMU_BAD_FIELD,
    EMU_MISALIGNED,
    EMU_OUT_OF_BOUNDS,
    EMU_BAD_BANKS,
    EMU_HANG,
    EMU_RACE,
    EMU_NAN_PADDING,
} emu_fault;

typedef struct {
    emu_fault fault;
    char cause[400];
    const char *remedy;
} emu_error;

typedef struct {
    const dla_memory *entry;
    uint64_t size;
    /* The extents, from byte 0, that hold descriptors, that ops touch and that ops write. */
    uint64_t described, used, written;
    uint8_t *bytes;          /* `used` of them, rounded up to an atom */
    struct emu_trace *trace; /* who touched each atom that is written */
    bool is_reloaded;        /* before each run, by the runtime */
    bool has_spent_counts;
} emu_memory;

/* Rows of bytes in one memory, which is NULL for an access that does not happen. */
typedef struct {
    const char *name;
    emu_memory *memory;
    uint64_t start, row_bytes, row_stride, surface_stride;
    uint32_t rows, surfaces;
    bool writes;
} emu_access;

/* The places in an op's accesses. BDMA has a source and a result for each transfer instead. */
enum { EMU_SOURCE, EMU_RESULT, EMU_WEIGHTS, EMU_OPERANDS, EMU_SLOTS = EMU_OPERANDS + DLA_STAGES };
enum { EMU_CPU = DLA_ENGINES };

typedef struct {
    int32_t channels, height, width;
} emu_shape;

typedef struct emu_op {
    int32_t index, engine;
    int32_t turn; /* among its engine's ops, from 1 */
    struct emu_op *next, *feeds, *fed_by;
    int32_t lut;
    dla_dependencies links;
    union {
        struct {
            dla_op op;
            dla_surface surface;
        };
        struct {
            dla_cpu_op cpu;
            dla_cpu_buffers buffers;
        };
    };
    emu_access *accesses;
    int32_t access_count;
    emu_shape source, result;
    dla_cost cost;
    uint64_t cycles; /* a chain's are counted on its first op */
} emu_op;

typedef struct {
    const dla_task *entry;
    bool is_for_cpu, is_race_free;
    int32_t op_count, lut_count;
    emu_op *ops, *heads[DLA_ENGINES];
    const dla_lut *luts;
    emu_memory *graph;
} emu_task;

/* An input or an output. */
typedef struct {
    const dla_tensor *tensor;
    emu_memory *memory;
} emu_port;

/* What the ops of the last run added up to. */
typedef struct {
    uint64_t layers[EMU_CPU + 1];
    uint64_t traffic_bytes, weight_bytes, cycles, cpu_cycles;
} emu_totals;

typedef struct {
    const dla_config *config;
    bool is_dry; /* no data and no arithmetic */
    dla_loadable loadable;
    const dla_blob **blobs_by_name;
    emu_memory *memories;
    emu_port *inputs, *outputs;
    emu_task *tasks; /* in the order of their submission */
    size_t input_count, output_count, task_count, op_count;
    uint64_t scratch_bytes;
    uint8_t *buffered_data, *buffered_weights; /* the convolution buffer */
    emu_totals totals;
    emu_error error;
    const emu_task *at_task; /* for messages */
    const emu_op *at_op;
    struct emu_block *blocks;
} emu_machine;

/* `file` outlives the machine, which is to be unloaded even after a failure. */
RUNTIME_API bool emu_load(emu_machine *m, const void *file, size_t bytes, const dla_config *config,
                          bool is_dry);
/* Runs every task, in the legal order that `seed` picks. */
RUNTIME_API bool emu_execute(emu_machine *m, uint64_t seed);
RUNTIME_API void emu_unload(emu_machine *m);

static inline const char *emu_engine_name(int32_t engine)
{
    static const char *const names[] = {"BDMA", "CONV", "SDP", "PDP", "CDP", "RUBIK", "CPU"};
    return names[engine];
}

#endif
