/* A schedule as one line of text: fields of the form key=value, in any order. */
#include "schedule.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER = 1 << 20 };

static const char *const type_names[] = {"i8", "u8", "i16", "i32", "f32", NULL};
static const char *const side_names[] = {"x", "z", NULL};
static const char *const sweep_names[] = {"data", "weights", NULL};
static const char *const switch_names[] = {"off", "on", NULL};
static const char *const reuse_names[] = {"nothing", "invariants", "all", NULL};
static const char *const buffer_names[] = {"1", "2", NULL};
static const char result_letters[] = "zyxf";
static const char sum_letters[] = "zyxc";

/* Printing */

/* A count of 0 is left out. */
static void add_factors(onncc_text *out, const char *key, const char *letters,
                        const factor *factors, int count)
{
    onncc_text_add(out, " %s=", key);
    for (int i = 0; i < count; i++)
        onncc_text_add(out, "%s%c%.0d", i ? "," : "", letters[factors[i].dim], factors[i].count);
}

static void add_loops(onncc_text *out, const char *key, const int32_t *order, const int32_t *counts)
{
    factor loops[LOOP_COUNT];
    for (int i = 0; i < LOOP_COUNT; i++)
        loops[i] = (factor){order[i], counts[order[i]]};
    add_factors(out, key, result_letters, loops, LOOP_COUNT);
}

const char *print_schedule(onncc_job *job, const schedule *s)
{
    onncc_text out = {.job = job};
    factor axes[AIE_DIMS + 1] = {[AIE_DIMS] = {AIE_CHANNEL, s->block}};
    factor unrolled[AIE_DIMS];
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        axes[dim] = (factor){s->layout[dim], 0};
        unrolled[dim] = (factor){dim, s->unroll[dim]};
    }
    onncc_text_add(&out, "data=%s weights=%s side=%s", type_names[s->data], type_names[s->weights],
                   side_names[s->has_data_in_z]);
    add_factors(&out, "lanes", result_letters, s->lanes, s->lanes[1].count > 1 ? 2 : 1);
    add_factors(&out, "layout", sum_letters, axes, AIE_DIMS + (s->block > 1));
    add_loops(&out, "jam", s->order, s->jam);
    add_factors(&out, "unroll", sum_letters, unrolled, AIE_DIMS);
    onncc_text_add(&out, " sweep=%s pairs=%s reuse=%s buffers=%d", sweep_names[s->follows_weights],
                   switch_names[s->pairs_rows], reuse_names[s->reuses], s->weight_buffers);
    add_loops(&out, "tile", s->walk, s->tile);
    return out.chars;
}

/* Parsing */

/* -1 if it is none of them. */
static int word_in(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    return -1;
}

/* Returns how many there are, or 0. */
static int parse_factors(const char *text, const char *letters, factor *factors, int most)
{
    for (int count = 0; count < most && *text && strchr(letters, *text); count++) {
        int32_t dim = (int32_t)(strchr(letters, *text) - letters);
        size_t digits = strspn(++text, "0123456789");
        long number = digits ? strtol(text, NULL, 10) : 0;
        if (number > MAX_NUMBER || (digits && !number))
            return 0;
        factors[count] = (factor){dim, (int32_t)number};
        text += digits;
        if (*text++ != ',')
            return text[-1] ? 0 : count + 1;
    }
    return 0;
}

/* Each of the dims from `first` on, once. */
static bool is_permutation(const factor *factors, int first, bool has_counts)
{
    unsigned seen = (1U << first) - 1;
    for (int i = 0; i < AIE_DIMS - first; i++)
        seen |= has_counts == (factors[i].count > 0) ? 1U << factors[i].dim : 0;
    return seen == (1U << AIE_DIMS) - 1;
}

static bool parse_counts(const char *text, const char *letters, int first, int32_t *order,
                         int32_t *counts)
{
    factor factors[AIE_DIMS];
    if (parse_factors(text, letters, factors, AIE_DIMS) != AIE_DIMS - first ||
        !is_permutation(factors, first, true))
        return false;
    counts[AIE_PLANE] = 1;
    for (int i = 0; i < AIE_DIMS - first; i++) {
        order[i] = factors[i].dim;
        counts[order[i]] = factors[i].count;
    }
    return true;
}

static bool parse_lanes(const char *text, schedule *s)
{
    s->lanes[1] = (factor){AIE_PLANE, 1};
    int count = parse_factors(text, result_letters, s->lanes, 2);
    for (int i = 0; i < count; i++)
        if (s->lanes[i].dim == AIE_PLANE || s->lanes[i].count > AIE_MAX_LANES)
            return false;
    return count > 0 && s->lanes[0].dim != s->lanes[1].dim;
}

static bool parse_layout(const char *text, schedule *s)
{
    factor axes[AIE_DIMS + 1] = {[AIE_DIMS] = {AIE_CHANNEL, 1}};
    if (parse_factors(text, sum_letters, axes, AIE_DIMS + 1) < AIE_DIMS ||
        !is_permutation(axes, 0, false))
        return false;
    for (int i = 0; i < AIE_DIMS; i++)
        s->layout[i] = axes[i].dim;
    s->block = axes[AIE_DIMS].count;
    return axes[AIE_DIMS].dim == AIE_CHANNEL && s->block <= AIE_REGISTER_BYTES &&
           __builtin_popcount((unsigned)s->block) == 1;
}

enum { DATA, WEIGHTS, SIDE, SWEEP, PAIRS, REUSE, BUFFERS, LANES, LAYOUT, JAM, UNROLL, TILE };

static const char *const keys[] = {"data",   "weights", "side",  "sweep",  "pairs",
                                   "reuse",  "buffers", "lanes", "layout", "jam",
                                   "unroll", "tile",    NULL};
static const char *const *const field_words[] = {
    type_names, type_names, side_names, sweep_names, switch_names, reuse_names, buffer_names};
static const char *const expected[] = {
    "i8, u8, i16, i32 or f32",
    "i8, u8, i16, i32 or f32",
    "x or z",
    "data or weights",
    "on or off",
    "nothing, invariants or all",
    "1 or 2",
    "one or two of y, x and f with counts, as in f8,x2",
    "c, z, y and x in some order, and perhaps a block that is a power of two, as in c,z,y,x,c8",
    "f, y and x in some order, with counts, as in f1,y4,x1",
    "z, y, x and c with counts, as in z1,y3,x3,c8",
    "f, y and x in some order, with counts, as in f16,y8,x32"};

static bool parse_field(int field, const char *text, int *words, schedule *s)
{
    int32_t unused[AIE_DIMS];
    return field < LANES     ? (words[field] = word_in(text, field_words[field])) >= 0
           : field == LANES  ? parse_lanes(text, s)
           : field == LAYOUT ? parse_layout(text, s)
           : field == JAM    ? parse_counts(text, result_letters, AIE_ROW, s->order, s->jam)
           : field == UNROLL ? parse_counts(text, sum_letters, AIE_PLANE, unused, s->unroll)
                             : parse_counts(text, result_letters, AIE_ROW, s->walk, s->tile);
}

static const char *check_fields(const schedule *s)
{
    int x_bytes = aie_element_bytes(s->has_data_in_z ? s->weights : s->data);
    int z_bytes = aie_element_bytes(s->has_data_in_z ? s->data : s->weights);
    if (x_bytes < z_bytes || (x_bytes == 4 && s->data != s->weights))
        return "kernels multiply equal widths, or 16 bits in x by 8 in z";
    if (lane_count(s) != (x_bytes == 4 ? AIE_MAX_LANES / 2 : AIE_MAX_LANES))
        return "the lanes must be 8 in all at 32 bits, and otherwise 16";
    if ((double)s->jam[AIE_ROW] * s->jam[AIE_COLUMN] * s->jam[AIE_FILTER] > AIE_ACCUMULATORS)
        return "the jam needs more than the 4 accumulators";
    for (int dim = 0; dim < AIE_DIMS; dim++)
        if (s->tile[dim] % span_of(s, dim))
            return "the tile is not a multiple of the lanes times the jam";
    return NULL;
}

const char *parse_schedule(onncc_job *job, char *line, schedule *s)
{
    int words[LANES] = {0};
    unsigned seen = 0;
    char *rest = NULL;
    memset(s, 0, sizeof *s);
    for (char *key = strtok_r(line, " \t", &rest); key; key = strtok_r(NULL, " \t", &rest)) {
        char *text = key + strcspn(key, "=");
        bool has_value = *text;
        *text = '\0';
        int field = has_value ? word_in(key, keys) : -1;
        if (field < 0 || seen >> field & 1)
            return onncc_format(job, "\"%.40s\" is %s", key,
                                field < 0 ? "not a field of a schedule" : "given twice");
        if (!parse_field(field, text + 1, words, s))
            return onncc_format(job, "%s must be %s", key, expected[field]);
        seen |= 1U << field;
    }
    int missing = __builtin_ctz(~seen);
    if (missing < TILE)
        return onncc_format(job, "the field %s is missing", keys[missing]);
    s->data = (aie_element)words[DATA];
    s->weights = (aie_element)words[WEIGHTS];
    s->has_data_in_z = words[SIDE];
    s->follows_weights = words[SWEEP];
    s->pairs_rows = words[PAIRS];
    s->reuses = (reuse)words[REUSE];
    s->weight_buffers = words[BUFFERS] + 1;
    return check_fields(s);
}
