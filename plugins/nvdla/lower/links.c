/* What ties a task's ops together: what each leaves in the convolution buffer for the next, and the
 * links by which the firmware orders them. */
#include "lower.h"

enum { WEIGHTS, SOURCE }; /* a CONV op's accesses */

static bool same_place(const access *a, const access *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->bytes == b->bytes;
}

static bool same_source(const hardware_op *a, const hardware_op *b)
{
    return same_place(&a->accesses[SOURCE], &b->accesses[SOURCE]) &&
           memcmp(&a->surface.conv.source, &b->surface.conv.source, sizeof(dla_cube)) == 0 &&
           a->op.conv.data_format == DLA_FEATURE && b->op.conv.data_format == DLA_FEATURE;
}

static bool same_weights(const dla_config *config, const hardware_op *a, const hardware_op *b)
{
    return same_place(&a->accesses[WEIGHTS], &b->accesses[WEIGHTS]) &&
           memcmp(&a->surface.conv.weights, &b->surface.conv.weights, sizeof(dla_cube)) == 0 &&
           a->surface.conv.result.channels == b->surface.conv.result.channels &&
           a->op.conv.post_extension == b->op.conv.post_extension &&
           dla_weight_banks(config, a->surface.conv.weights.size) <= a->op.conv.weight_banks;
}

/* A tensor is written once, so the same place in the same buffer has the same data. */
void reuse_convolution_buffer(const lowering *c, hardware_op **ops, size_t count)
{
    hardware_op *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->engine != DLA_CONV)
            continue;
        dla_conv_op *conv = &ops[i]->op.conv;
        if (last && last->op.conv.data_banks == conv->data_banks &&
            last->op.conv.in_precision == conv->in_precision) {
            last->op.conv.skip_data_release = conv->data_reuse = same_source(last, ops[i]);
            last->op.conv.skip_weight_release = conv->weight_reuse =
                same_weights(c->config, last, ops[i]);
        }
        last = ops[i];
    }
}

/* Links
 *
 * Each engine runs its ops in order, and has two of them programmed at most. An op that touches
 * what an earlier chain wrote, or writes what it read, waits for the end of that chain. */

typedef struct {
    size_t first, tail;
} chain;

typedef struct {
    hardware_op **ops;
    ONNCC_VECTOR(chain) chains[DLA_ENGINES]; /* that are finished, by the engine of their tail */
    /* For each engine, how many of each engine's chains it is known to have waited for. */
    size_t passed[DLA_ENGINES][DLA_ENGINES];
    int16_t latest[DLA_ENGINES];
} linker;

static bool collide(const access *a, const access *b)
{
    return (a->writes || b->writes) && a->field->address == b->field->address &&
           a->field->offset < b->field->offset + b->bytes &&
           b->field->offset < a->field->offset + a->bytes;
}

static bool must_follow(const linker *k, const hardware_op *op, chain earlier)
{
    for (size_t member = earlier.first; member <= earlier.tail; member++)
        for (size_t i = 0; i < k->ops[member]->access_count; i++)
            for (size_t own = 0; own < op->access_count; own++)
                if (collide(&k->ops[member]->accesses[i], &op->accesses[own]))
                    return true;
    return false;
}

static void add_link(dla_link *link, hardware_op *to, int event)
{
    to->links.dependency_count += link->op == DLA_NONE;
    *link = (dla_link){to->links.index, (uint8_t)event};
}

/* The buffer must drain before its banks change, and NVIDIA's C model can hang if it is asked
 * early. For nv_full, that model also fetches an image without waiting for room, and loses an
 * event if SDP's ops are enabled out of turn. */
static void follow_on_engine(hardware_op *previous, hardware_op *op)
{
    bool drains =
        op->engine == DLA_CONV && (op->op.conv.data_banks != previous->op.conv.data_banks ||
                                   op->op.conv.data_format != DLA_FEATURE);
    int event = drains ? DLA_COMPLETED : op->engine == DLA_CONV ? DLA_PROGRAMMED : DLA_ENABLED;
    add_link(&previous->links.consumers[op->engine], op, event);
}

static void wait_for_engine(linker *k, hardware_op *op, int engine)
{
    size_t *passed = &k->passed[op->engine][engine];
    for (size_t i = k->chains[engine].count; i > *passed; i--) {
        chain earlier = k->chains[engine].items[i - 1];
        if (engine == op->engine && (int16_t)earlier.tail != k->latest[engine])
            return;
        if (must_follow(k, op, earlier)) {
            add_link(&k->ops[earlier.tail]->links.consumers[op->engine], op, DLA_COMPLETED);
            *passed = i;
        }
    }
}

void link_ops(const lowering *c, hardware_op **ops, size_t count, int16_t *heads)
{
    linker k = {ops};
    for (int engine = 0; engine < DLA_ENGINES; engine++)
        heads[engine] = k.latest[engine] = DLA_NONE;
    for (size_t i = 0, first = 0; i < count; i++) {
        hardware_op *op = ops[i];
        op->links = (dla_dependencies){(int16_t)i, .engine = (uint8_t)op->engine,
                                       .fused_parent = {DLA_NONE, DLA_ENABLED}};
        for (int engine = 0; engine < DLA_ENGINES; engine++)
            op->links.consumers[engine] = (dla_link){DLA_NONE, DLA_COMPLETED};
        if (k.latest[op->engine] == DLA_NONE)
            heads[op->engine] = (int16_t)i;
        else
            follow_on_engine(ops[k.latest[op->engine]], op);
        if (i > first) {
            add_link(&ops[i - 1]->links.consumers[op->engine], op, DLA_PROGRAMMED);
            add_link(&op->links.fused_parent, ops[i - 1], DLA_ENABLED);
        }
        for (int engine = 0; engine < DLA_ENGINES; engine++)
            wait_for_engine(&k, op, engine);
        k.latest[op->engine] = (int16_t)i;
        if (!op->feeds_next) {
            ONNCC_PUSH(c->job, &k.chains[op->engine], (chain){first, i});
            first = i + 1;
        }
    }
}
