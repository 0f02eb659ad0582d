/* Walks a region's layers in order. A value's note is the list of its items' tensors. */
#include "lower.h"

static const onncc_diagnostic unfit = {
    "nvdla.does-not-fit", ONNCC_ERROR,
    "use a smaller input or batch, or a configuration with a larger convolution buffer"};

static tensor *items_of(const lowering *c, const value *x)
{
    return onncc_value_note(c->job, x);
}

static tensor *new_items(const lowering *c, value *x)
{
    tensor *items = NEW_ARRAY(c->job, tensor, extent_of(x).batch);
    onncc_value_set_note(c->job, x, items);
    return items;
}

/* Ports */

static bool wants_image(const lowering *c, const value *x)
{
    const onncc_node *user = onncc_value_only_user(x);
    return onncc_option_bool(c->job, "image") && layer_of(user) && onncc_node_input(user, 0) == x &&
           suits_image(c, layer_of(user), extent_of(x).channels);
}

/* Sets the tensor of its first item, and returns the bytes from one item to the next. */
static size_t open_port(lowering *c, size_t index)
{
    const value *x = port_at(c, index)->tensor;
    extent e = extent_of(x);
    set_precision(c, dtype_of(x));
    tensor *t = &c->ports[index];
    *t = (tensor){packed_cube(c, NULL, e.height, e.width, e.channels), plain_map(c, e.channels),
                  index < c->program->input_count && wants_image(c, x)};
    size_t bytes = cube_bytes(c, t->at);
    if (t->is_image) {
        t->at.lanes = e.channels == 1 ? 1 : 4;
        t->at.atom = (size_t)t->at.lanes * (size_t)dla_precision_bytes(c->precision);
        t->at.line_stride =
            (size_t)dla_round_up(e.width * (int64_t)t->at.atom, DLA_IMAGE_ALIGNMENT);
        t->at.surface_stride = 0;
        bytes = t->at.line_stride * (size_t)e.height;
    }
    t->at.buffer = new_buffer(c, PORT, bytes * (size_t)e.batch);
    t->at.buffer->port = index;
    return bytes;
}

static void bind_input(lowering *c, size_t index)
{
    value *x = port_at(c, index)->tensor;
    size_t bytes = open_port(c, index);
    tensor *items = new_items(c, x);
    for (int32_t n = 0; n < extent_of(x).batch; n++) {
        items[n] = c->ports[index];
        items[n].at.offset = (size_t)n * bytes;
    }
}

static void bind_output(lowering *c, size_t index)
{
    const value *x = port_at(c, index)->tensor;
    size_t bytes = open_port(c, index);
    tensor place = c->ports[index];
    for (c->step = 0; c->program->steps[c->step].layer != onncc_value_producer(x);)
        c->step++;
    for (int32_t n = 0; n < extent_of(x).batch; n++, place.at.offset += bytes)
        place_at(c, conformed(c, items_of(c, x)[n], place.map), place.at);
}

/* Layers */

static tensor lower_plain_layer(lowering *c, const layer *l, const tensor *inputs)
{
    bool mixes_channels =
        l->kind == SOFTMAX || (l->kind == CHANNEL_TABLE && !l->cdp.bypass_squares);
    tensor x = mixes_channels ? conformed(c, *inputs, plain_map(c, inputs->map.channels))
                              : tidied(c, *inputs);
    if (l->kind == BLOCK_SUM)
        return lower_block_sum(c, l, x);
    tensor result = new_tensor(c, l->result.height, l->result.width, x.map);
    if (l->kind == POINTWISE) {
        finish f = prepare_finish(c, l, inputs, x.map);
        add_sdp(c, &f, whole_box(x.at), x.at, result.at);
    } else {
        (l->kind == POOL      ? add_pool
         : l->kind == SOFTMAX ? add_softmax
                              : add_cdp)(c, l, x.at, result.at);
    }
    return result;
}

/* The node of a pool that could take this result on the fly, or NULL. */
static onncc_node *pool_after(const lowering *c, const value *x)
{
    onncc_node *user = onncc_value_only_user(x);
    return layer_of(user) && layer_of(user)->kind == POOL && onncc_option_bool(c->job, "fuse")
               ? user
               : NULL;
}

/* A convolution that has pooled its result notes that on its own value, for the pool to pass on. */
static void lower_step(lowering *c, const onncc_node *node)
{
    const layer *l = layer_of(node);
    size_t count = onncc_node_input_count(node);
    const value *first = onncc_node_input(node, 0);
    tensor *results = new_items(c, result_of(node));
    tensor *inputs = NEW_ARRAY(c->job, tensor, count);
    set_precision(c, l->dtype);
    for (int32_t n = 0; n < l->result.batch && !c->is_unfit; n++) {
        for (size_t i = 0; i < count; i++) {
            const value *x = onncc_node_input(node, i);
            int32_t item = n % extent_of(x).batch;
            if (l->kind != CONVOLUTION || i != 1)
                inputs[i] =
                    onncc_value_data(x) ? constant_tensor(c, x, item) : items_of(c, x)[item];
        }
        const layer *pool = layer_of(pool_after(c, result_of(node)));
        if (l->kind == CONVOLUTION)
            results[n] =
                lower_convolution(c, l, onncc_value_data(onncc_node_input(node, 1)), inputs, &pool);
        else if (l->kind == STACK)
            results[n] = lower_move(c, l, items_of(c, first), (size_t)extent_of(first).batch);
        else if (l->kind == UNSTACK)
            results[n] = row_of(c, *inputs, n);
        else if (inputs->is_pooled)
            results[n] = *inputs;
        else
            results[n] =
                l->kind >= VIEW ? lower_move(c, l, inputs, count) : lower_plain_layer(c, l, inputs);
        results[n].is_pooled = l->kind == CONVOLUTION && pool;
    }
}

bool compile_program(onncc_job *job, onncc_program *program)
{
    lowering c = {job, config_of(job), program};
    c.ports = NEW_ARRAY(job, tensor, port_count(&c));
    for (size_t i = 0; i < program->input_count; i++)
        bind_input(&c, i);
    for (size_t i = 0; i < program->step_count && !c.is_unfit; i++)
        lower_step(&c, program->steps[c.step = i].layer);
    for (size_t i = program->input_count; i < port_count(&c) && !c.is_unfit; i++)
        bind_output(&c, i);
    if (c.is_unfit) {
        onncc_report(job, &unfit, program->steps[c.step].layer,
                     "%s cannot do it in %d hardware layers, which is the limit for a loadable",
                     c.config->name, MAX_HARDWARE_LAYERS);
        return false;
    }
    if (!assemble(&c))
        return false;
    account_for(&c);
    declare_ports(&c);
    onncc_file_append(job, onncc_format(job, "%s.nvdla", loadable_name(&c)), program->code);
    return true;
}
