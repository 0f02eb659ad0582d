/* Windows, and the pools that use them. On the device, images have their channels last: each layer
 * is wrapped in two transposes, and the core's pass cancels those between layers. */
#include <math.h>

#include "target.h"

window plain_window(void)
{
    const window_axis one = {1, 1, 1, 1, 1};
    return (window){{one, one, one}};
}

window window_of(const onncc_node *node)
{
    window w = plain_window();
    const int count = result_type(node)->rank - 2;
    w.is_transposed = onncc_node_is(node, "conv_transpose");
    for (int i = 0; i < count; i++)
        w.axes[SPATIAL_AXES - count + i] = window_axis_of(node, i);
    return w;
}

int64_t all_taps(const window *w)
{
    return w->axes[0].taps * w->axes[1].taps * w->axes[2].taps;
}

bool window_fits(const window *w)
{
    double taps = 1;
    for (const window_axis *a = w->axes; a < w->axes + SPATIAL_AXES; a++) {
        const double reach = ((double)a->output + OPENCL_MAX_TILE_ROWS) * (double)a->stride +
                             (double)a->taps * (double)a->dilation + fabs((double)a->before) +
                             (double)a->counted_before + (double)a->counted_after;
        if (reach > MAX_ELEMENTS || (taps *= (double)a->taps) > MAX_ELEMENTS)
            return false;
    }
    return true;
}

void define_window(kernel *k, const window *w)
{
    define_number(k, "TRANSPOSED", w->is_transposed);
    for (int i = 0; i < SPATIAL_AXES; i++) {
        static const char *const names[] = {"INPUT",          "OUTPUT",       "TAPS",
                                            "STRIDE",         "DILATION",     "BEFORE",
                                            "COUNTED_BEFORE", "COUNTED_AFTER"};
        const window_axis *a = &w->axes[i];
        const int64_t numbers[] = {a->input,    a->output, a->taps,           a->stride,
                                   a->dilation, a->before, a->counted_before, a->counted_after};
        for (size_t n = 0; n < COUNT_OF(names) - (w->averages ? 0 : 2); n++)
            onncc_text_add(&k->definitions, "#define %s_%c (%lld)\n", names[n], "ZYX"[i],
                           (long long)numbers[n]);
    }
}

kernel start_window(onncc_job *job, const window *w, const onncc_type *result, int64_t channels)
{
    kernel k = start_kernel(job, OPENCL_WINDOW, result, channels);
    k.planes = k.rows / w->axes[2].output;
    k.rows = w->axes[2].output;
    define_window(&k, w);
    define_number(&k, "AVERAGES", w->averages);
    return k;
}

value *build_window(onncc_builder *b, kernel k, value *x, const char *start, const char *take)
{
    if (!x)
        return NULL;
    add_input(&k, x, 0);
    onncc_text_add(&k.definitions, "#define START(column) %s\n#define WEIGHT_OF(at) 0\n", start);
    define(&k, "TAKE(sum, term, weight)", take);
    return build_kernel(b, &k);
}

/* Such a pool is a reduction, whose threads can share the pixels. */
static bool covers_image(const window *w)
{
    for (const window_axis *a = w->axes; a < w->axes + SPATIAL_AXES; a++)
        if (a->output != 1 || a->taps != a->input || a->before || a->dilation != 1)
            return false;
    return true;
}

static const char *least_of(onncc_dtype dtype)
{
    return dtype == ONNCC_U8 ? "0" : dtype == ONNCC_I8 ? "-128" : "-INFINITY";
}

onncc_outcome claim_pools(onncc_job *job, onncc_node *node)
{
    const bool takes_max = onncc_node_is(node, "max_pool");
    const bool averages = onncc_node_is(node, "avg_pool");
    if (!(takes_max || averages || onncc_node_is(node, "sum_pool")))
        return ONNCC_UNCHANGED;
    value *x = onncc_node_input(node, 0);
    window w = window_of(node);
    w.averages = averages;
    if (!suits_device(x) || !suits_device(result_of(node)) || !window_fits(&w) ||
        !(is_real(x) || (is_byte(dtype_of(x)) && !averages)) ||
        onncc_node_int(node, "channels_last", 0))
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    if (is_real(x) && covers_image(&w)) {
        const int64_t mask = (1 << result_type(node)->rank) - 4;
        return replace(node,
                       onncc_build(b, takes_max ? "reduce_max" : "reduce_mean", ONNCC_VALUES(x),
                                   ONNCC_ATTRS(ONNCC_INT_ATTR("mask", mask))));
    }
    const onncc_type result = channels_last_type(result_type(node));
    const char *take = !takes_max   ? "sum + term"
                       : is_real(x) ? "float_max(sum, term)"
                                    : "int_max(sum, term)";
    return replace(node, build_channels_first(
                             b, build_window(b, start_window(job, &w, &result, last_dim(&result)),
                                             build_channels_last(b, x),
                                             takes_max ? least_of(dtype_of(x)) : "0", take)));
}
