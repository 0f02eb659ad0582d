/* What the emulator's files share. A function that returns false or NULL has set the error. */
#ifndef NVDLA_EMU_PARTS_H
#define NVDLA_EMU_PARTS_H

#include <inttypes.h>
#include <stdlib.h>

#include "emu.h"
#include "emu_numbers.h"
#include "symbols.h"

#define EMU_MAX_BYTES ((uint64_t)2 << 30) /* that the ops of a loadable touch */
enum { EMU_MAX_OPS = 1 << 18, EMU_MAX_TASKS = 1 << 14, EMU_WIDEST_ATOM = 32 };

/* emu_support.c */

/* Keeps the first error, and names the task and op that the machine is at. */
RUNTIME_API void emu_report(emu_machine *m, emu_fault fault, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define EMU_FAIL(...) (emu_report(__VA_ARGS__), false)
#define EMU_NEED(condition, ...) ((condition) || EMU_FAIL(__VA_ARGS__))
/* Zeroed. The first lasts until the machine is unloaded, and the second until it is freed. */
RUNTIME_API void *emu_keep(emu_machine *m, size_t count, size_t size);
RUNTIME_API void *emu_allocate(emu_machine *m, size_t count, size_t size);

static inline bool emu_within(emu_machine *m, const char *field, int64_t value, int64_t least,
                              int64_t most)
{
    if (value >= least && value <= most)
        return true;
    if (least == most)
        return EMU_FAIL(m, EMU_BAD_FIELD, "%s is %" PRId64 ", and must be %" PRId64, field, value,
                        least);
    return EMU_FAIL(m, EMU_BAD_FIELD, "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                    field, value, least, most);
}

static inline bool emu_equal(emu_machine *m, const char *field, int64_t value, int64_t expected)
{
    return emu_within(m, field, value, expected, expected);
}

static inline bool emu_fits(emu_machine *m, const char *field, int64_t value, int bits)
{
    int64_t limit = (int64_t)1 << (bits - 1);
    return emu_within(m, field, value, -limit, limit - 1);
}

static inline bool emu_has(emu_machine *m, bool has, const char *what)
{
    return EMU_NEED(has, m, EMU_WRONG_CONFIG, "%s has no %s", m->config->name, what);
}

static inline bool emu_without(emu_machine *m, bool is_used, const char *feature)
{
    return EMU_NEED(!is_used, m, EMU_NOT_EMULATED, "it uses %s", feature);
}

/* emu_file.c */

/* Fills in m->loadable, whose ids are all valid afterwards. */
RUNTIME_API bool emu_read_file(emu_machine *m, const uint8_t *file, size_t bytes);

/* emu_memory.c */

RUNTIME_API bool emu_list_memories(emu_machine *m);
/* Gives the memories their bytes, once every access is known. */
RUNTIME_API bool emu_fill_memories(emu_machine *m);
RUNTIME_API const dla_blob *emu_blob(const emu_machine *m, const char *name);
/* Copies what the loadable puts at `start`. */
RUNTIME_API void emu_copy_contents(const emu_machine *m, const emu_memory *memory, uint64_t start,
                                   uint64_t size, uint8_t *to);
/* Adds an address of the current task to `access`, and checks the bounds. */
RUNTIME_API bool emu_locate(emu_machine *m, emu_access *access, int32_t position);

static inline uint64_t emu_access_end(const emu_access *access)
{
    return access->start + (access->surfaces - 1) * access->surface_stride +
           (access->rows - 1) * access->row_stride + access->row_bytes;
}

static inline bool emu_same_bytes(const emu_access *a, const emu_access *b)
{
    return a->memory == b->memory && a->start == b->start && a->row_bytes == b->row_bytes &&
           a->rows == b->rows && a->surfaces == b->surfaces && a->row_stride == b->row_stride &&
           a->surface_stride == b->surface_stride;
}

static inline uint8_t *emu_row(const emu_access *access, int64_t surface, int64_t row)
{
    return access->memory->bytes + access->start + (uint64_t)surface * access->surface_stride +
           (uint64_t)row * access->row_stride;
}

/* emu_task.c */

RUNTIME_API bool emu_load_task(emu_machine *m, emu_task *task);

/* emu_cube.c */

/* A cube between the steps of an engine or of a chain: rows of pixels of `pitch` numbers, which
 * leaves room for the spare lanes of the last atom. */
typedef struct {
    emu_shape shape;
    int32_t pitch;
    emu_number *numbers;
} emu_values;

static inline emu_shape emu_shape_of(const dla_cube *cube)
{
    return (emu_shape){cube->channels, cube->height, cube->width};
}

static inline emu_number *emu_pixel(const emu_values *values, int64_t y, int64_t x)
{
    return values->numbers + (y * values->shape.width + x) * values->pitch;
}

static inline int32_t emu_lanes(const emu_machine *m, int precision)
{
    return m->config->atom / dla_precision_bytes(precision);
}

RUNTIME_API bool emu_check_precision(emu_machine *m, int precision);
RUNTIME_API bool emu_check_sides(emu_machine *m, const char *name, const dla_cube *cube);
/* For the engines whose registers hold only the source's shape. */
RUNTIME_API bool emu_take_shape(emu_machine *m, dla_cube *result, const dla_cube *source);
RUNTIME_API bool emu_check_strides(emu_machine *m, const emu_access *access);
/* Locates an engine's access, and checks its memory's kind, its alignment and its strides. */
RUNTIME_API bool emu_place(emu_machine *m, emu_access *access, int place, int32_t position,
                           int32_t alignment);
/* The same for a feature cube in one of the op's slots, with `lane_bytes` for each element. */
RUNTIME_API bool emu_place_cube(emu_machine *m, emu_op *op, int slot, const dla_cube *cube,
                                int32_t lanes, int32_t lane_bytes);
/* The same for an op's source and result, unless they are on the fly. */
RUNTIME_API bool emu_place_ends(emu_machine *m, emu_op *op, const dla_cube *source,
                                int in_precision, const dla_cube *result, int out_precision);
RUNTIME_API bool emu_new_values(emu_machine *m, emu_values *values, emu_shape shape);
/* Leaves `values` as they are for a source on the fly, and likewise for a result. */
RUNTIME_API bool emu_read_source(emu_machine *m, const emu_op *op, int precision,
                                 emu_values *values);
RUNTIME_API void emu_write_result(const emu_machine *m, const emu_op *op, int precision,
                                  const emu_values *values);

/* emu_lut.c */

RUNTIME_API bool emu_check_lut(emu_machine *m, int32_t index, int precision);
RUNTIME_API int32_t emu_look_up(const dla_lut *lut, dla_engine engine, int64_t x);
RUNTIME_API float emu_look_up_real(const dla_lut *lut, dla_engine engine, float x);

/* The engines. A check fills in the op's shapes and accesses. A run takes `values` from the op that
 * feeds it, and leaves its own there. */

RUNTIME_API bool emu_check_conv(emu_machine *m, emu_op *op);
/* What `op` reuses of the convolution before it, which may be NULL. */
RUNTIME_API bool emu_check_reuse(emu_machine *m, const emu_op *before, const emu_op *op);
RUNTIME_API bool emu_check_sdp(emu_machine *m, emu_op *op);
RUNTIME_API bool emu_check_pdp(emu_machine *m, emu_op *op);
RUNTIME_API bool emu_check_cdp(emu_machine *m, emu_op *op);
RUNTIME_API bool emu_check_rubik(emu_machine *m, emu_op *op);
RUNTIME_API bool emu_check_bdma(emu_machine *m, emu_op *op);
RUNTIME_API bool emu_check_cpu(emu_machine *m, emu_op *op);

RUNTIME_API bool emu_run_conv(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_sdp(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_pdp(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_cdp(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_rubik(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_bdma(emu_machine *m, const emu_op *op, emu_values *values);
RUNTIME_API bool emu_run_cpu(emu_machine *m, const emu_op *op, emu_values *values);

/* emu_machine.c */

/* Runs an op and those that it feeds, and adds them to the totals. */
RUNTIME_API bool emu_run_chain(emu_machine *m, const emu_op *first);

/* emu_firmware.c */

RUNTIME_API bool emu_schedule(emu_machine *m, emu_task *task, uint64_t *random);

/* emu_races.c */

/* A stream is an engine's accesses, which end in order. CONV's weights are a stream apart. */
enum { EMU_WEIGHT_STREAM = DLA_ENGINES, EMU_STREAMS };

/* For each stream, the last turn that has ended by some moment, in every legal order. */
typedef struct {
    uint16_t ended[EMU_STREAMS];
} emu_clock;

/* Checks a chain's accesses against those traced before, and traces them. */
RUNTIME_API bool emu_trace_chain(emu_machine *m, const emu_op *first, const emu_clock *reading,
                                 const emu_clock *writing);
RUNTIME_API void emu_forget_traces(const emu_machine *m, const emu_task *task);

#endif
