/* The AI Engine target. select.c reads each layer, has it tuned, and replaces it by one node. */
#ifndef AIE_PLUGIN_TARGET_H
#define AIE_PLUGIN_TARGET_H

#include "vectorise/vectorise.h"

#define LAYER_OP "aie.layer"

/* Our build has AMD's compiler pipeline any loop. Vyasa's does not. */
enum { OWN_FOLD = MAX_CALLS };
enum { CODE_ROOM = AIE_PROGRAM_BYTES - AIE_SYSTEM_BYTES };
/* However many layers share the program memory, each may have this much of one. */
enum { LEAST_CODE_BYTES = 3 * 1024 };

extern const onncc_source runtime_sources[], sdk_sources[];

typedef struct {
    int32_t cores;
    int32_t buffer_bytes; /* the most of each */
    int least_bytes;      /* of an integer element; 0 for any */
    bool as_vyasa;
    bool keeps_to_published; /* its vector loops and layouts, and its way of building */
    bool tunes_kernel_alone;
} settings;

static inline int fold_limit(const settings *chosen)
{
    return chosen->keeps_to_published ? AIE_DEFAULT_FOLD : OWN_FOLD;
}

/* table.c */

bool has_channels_last(const layer_shape *l, const schedule *s);
/* All but what is known last: its kernel, cores, padding and shift. */
aie_layer describe_tiles(const layout *at, const weight_layout *weights);

/* estimate.c: it follows so many jobs, at least two for each core, and takes the rest to be alike
 */
double estimate_cycles(const aie_layer *table, int64_t kernel_cycles, int64_t most_jobs);

/* trial.c */

typedef struct {
    schedule schedule;
    aie_layer table;
    aie_timing timing;
    double score; /* infinite if it is impossible */
} trial;

/* After a trial that was not given up, this holds its body. */
typedef struct {
    onncc_job *job;
    const settings *settings;
    const layer_shape *layer;
    int32_t code_bytes;
    int64_t effort; /* roughly, the calls that have been placed */
    schedule schedule, grouped;
    const char *grouping_problem;
    layout at;
    grouping grouping;
    body body;
    aie_kernel ops;
} workshop;

/* One of the reasons why a trial is impossible. */
extern const char tile_too_large[];

void start_layer(workshop *w, const layer_shape *l, int32_t code_bytes);
/* NULL, or why the layer cannot be unrolled so. */
const char *check_unrolling(const layer_shape *l, const schedule *s);
/* Whether the buffers hold this tile, for a schedule that has been tried. */
bool tile_fits(const workshop *w, const schedule *s);
/* The least that it could score, with a tile that fits if it has none. Returns NULL, or why it is
 * impossible. */
const char *bound_trial(workshop *w, const schedule *s, trial *t);
/* The same with its kernel built and timed, unless its bound is above `to_beat`. */
const char *run_trial(workshop *w, const schedule *s, double to_beat, trial *t);

/* tune.c: NULL, or why no schedule is possible */
const char *tune(workshop *w, trial *best);

/* tile.c: gives the best schedule the best tile that the core's mapper finds */
void choose_tile(workshop *w, trial *best);

/* programs.c */

typedef struct kernel {
    const char *code;
    int32_t number, program, bytes;
    struct kernel *next;
} kernel;

typedef struct {
    layer_shape shape;
    const char *source, *name; /* in the model, and in a schedule */
    bool is_pinned;
    trial chosen;
    const kernel *kernel;
    onncc_type result;
    int64_t macs;
} placed_layer;

typedef struct {
    settings settings;
    placed_layer *layers;
    size_t layer_count, layer_room;
    kernel *kernels;
    int32_t kernel_count, program_count, program_bytes[AIE_STREAMS];
} network;

network *network_of(onncc_job *job);
/* Each program has so many. They are fewer than were asked for if the streams run out. */
int32_t cores_each(const network *n);
/* NULL if every program is full. */
const kernel *add_kernel(onncc_job *job, const char *code, int32_t bytes);
/* Room for one, which is not counted yet. It may move the others. */
placed_layer *next_layer(onncc_job *job);

/* pins.c: the file of -X schedule */

typedef struct pin {
    const char *layer;
    int line;
    bool is_used;
    schedule schedule;
    struct pin *next;
} pin;

extern const onncc_diagnostic bad_schedule;

/* False after reporting. */
bool read_pins(onncc_job *job, pin **first);
/* Printable ASCII, with a number if earlier layers have the same source. */
const char *schedule_name(onncc_job *job, const placed_layer *first, const placed_layer *own);

/* split.c */

/* Replaces a product by a sum of products over fewer channels, if those fit. Returns the nodes. */
onncc_node **split_sum(workshop *w, const layer *l, size_t *count);

/* select.c */
onncc_outcome select_layers(onncc_job *job);

/* op.c */

extern const onncc_op_def layer_op;

/* By the node of this layer of the network. */
void replace_nodes(const layer *l, const body *chosen, size_t number);

/* bundle.c */
onncc_outcome add_graph(onncc_job *job);

#endif
