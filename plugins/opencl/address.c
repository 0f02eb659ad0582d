/* Numbers, and the places of a view's elements, as expressions in OpenCL C. */
#include <math.h>

#include "target.h"

const char *real_text(onncc_job *job, double number)
{
    const float real = (float)number;
    return isnan(real)   ? "NAN"
           : isinf(real) ? (real > 0 ? "INFINITY" : "(-INFINITY)")
                         : onncc_format(job, "(%af)", real);
}

const char *literal_text(onncc_job *job, const value *constant)
{
    if (dtype_of(constant) == ONNCC_I64)
        return onncc_format(job, "as_long(%#llxul)",
                            (unsigned long long)*(const uint64_t *)onncc_value_data(constant));
    const double number = onncc_value_element(constant, 0);
    return is_real(constant) ? real_text(job, number) : onncc_format(job, "((int)%.0f)", number);
}

static onncc_view collapsed(onncc_view v)
{
    onncc_views_collapse(&v, 1, v.rank);
    return v;
}

const char *offset_text(onncc_job *job, onncc_view v, const char *at)
{
    v = collapsed(v);
    const char *sum = onncc_format(job, "%lld", (long long)v.offset);
    int64_t inner = 1;
    for (int axis = v.rank - 1; axis >= 0; inner *= v.dims[axis--]) {
        const char *index = onncc_format(job, "(uint)(%s) / %lld", at, (long long)inner);
        if (axis > 0)
            index = onncc_format(job, "%s %% %lld", index, (long long)v.dims[axis]);
        if (v.strides[axis])
            sum =
                onncc_format(job, "%s + (int)(%s) * %lld", sum, index, (long long)v.strides[axis]);
    }
    return onncc_format(job, "(%s)", sum);
}

int64_t last_run(onncc_view v)
{
    v = collapsed(v);
    return v.rank ? v.dims[v.rank - 1] : 1;
}

void define_reader(kernel *k, const char *name, onncc_view v)
{
    v = collapsed(v);
    const element *e = element_of(dtype_of(v.base));
    const int64_t run = last_run(v);
    const int64_t step = v.rank ? v.strides[v.rank - 1] : 0;
    const bool stays_in_run =
        run % k->columns == 0 || (k->columns % k->panel == 0 && run % k->panel == 0);
    onncc_text_add(&k->definitions, "#define %s_AT(at) %s\n#define %s(p, at) FROM_%s(%s)\n", name,
                   offset_text(k->job, v, "at"), name, e->name,
                   !stays_in_run
                       ? onncc_format(k->job, "SCATTERED(%s, p, %s_AT, at)", e->stored, name)
                   : step == 1 ? onncc_format(k->job, "LOAD((p) + %s_AT(at))", name)
                   : step == 0 ? onncc_format(k->job, "(WIDE(%s))((p)[%s_AT(at)])", e->stored, name)
                               : onncc_format(k->job, "STRIDED(%s, p, %s_AT, at, %lld)", e->stored,
                                              name, (long long)step));
}

onncc_view trace_operand(value *x)
{
    const onncc_view v = onncc_view_trace(x, (onncc_tracer){0});
    return elements_of(v.base) <= MAX_ELEMENTS ? v : onncc_view_dense(x);
}
