/* What the report says of each layer and of the whole, from the descriptors as they were written.
 */
#include "lower.h"

typedef struct {
    int counts[CPU + 1];
    uint64_t cycles, traffic_bytes, weight_bytes;
} tally;

static const char *const engine_names[] = {"BDMA", "CONV", "SDP", "PDP", "CDP", "RUBIK", "CPU"};

static const char *kind_of(const layer *l)
{
    static const char *const names[] = {"conv",    "average", "pointwise",  "pool",  "table",
                                        "softmax", "view",    "crop",       "pick",  "concat",
                                        "stack",   "unstack", "interleave", "repeat"};
    return l->kind == CHANNEL_TABLE && !l->cdp.bypass_squares ? "lrn" : names[l->kind];
}

static const char *describe(const lowering *c, const layer *l, const tally *t)
{
    const char *engines = NULL;
    for (int engine = 0; engine <= CPU; engine++)
        if (t->counts[engine])
            engines = onncc_format(c->job, "%s%s%d %s", engines ? engines : "", engines ? ", " : "",
                                   t->counts[engine], engine_names[engine]);
    if (!engines)
        return l->kind == POOL ? "on the fly, in the layer before it" : "in place";
    return onncc_format(c->job, "%s; %llu bytes of traffic", engines,
                        (unsigned long long)t->traffic_bytes);
}

void account_for(const lowering *c)
{
    tally *steps = NEW_ARRAY(c->job, tally, c->program->step_count);
    dla_cost chain = {0};
    for (size_t i = 0; i < c->ops.count; i++) {
        const hardware_op *op = c->ops.items[i];
        tally *t = &steps[op->step];
        t->counts[op->engine]++;
        if (op->engine == CPU) {
            t->cycles += dla_cpu_op_cycles(op->surface.plain.source.channels);
            continue;
        }
        chain = dla_chain_add(
            chain, dla_op_cost(c->config, (dla_engine)op->engine, &op->op, &op->surface));
        if (op->feeds_next)
            continue;
        t->cycles += dla_chain_cycles(c->config, chain);
        t->traffic_bytes += chain.traffic_bytes, t->weight_bytes += chain.weight_bytes;
        onncc_stat_add(c->job, "nvdla_cycles", (int64_t)dla_chain_cycles(c->config, chain));
        chain = (dla_cost){0};
    }
    for (size_t i = 0; i < c->program->step_count; i++) {
        onncc_step *step = &c->program->steps[i];
        const layer *l = layer_of(step->layer);
        *step = (onncc_step){step->layer, kind_of(l), describe(c, l, &steps[i]),
                             (double)steps[i].cycles};
        for (int engine = 0; engine <= CPU; engine++)
            onncc_stat_add(c->job, engine == CPU ? "cpu_layers" : "hardware_layers",
                           steps[i].counts[engine]);
        onncc_stat_add(c->job, "traffic_bytes", (int64_t)steps[i].traffic_bytes);
        onncc_stat_add(c->job, "weight_traffic_bytes", (int64_t)steps[i].weight_bytes);
    }
    onncc_stat_add(c->job, "scratch_bytes", (int64_t)c->program->memory_bytes);
    onncc_stat_add(c->job, "loadables", 1);
}
