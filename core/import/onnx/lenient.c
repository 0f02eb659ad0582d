/* MATCH writes integer networks with types that ONNX forbids: bytes into Conv and MatMul, integers
 * into Floor and Clip. Such a node's operands are retyped before its rule sees them. */
#include <math.h>

#include "import/legaliser.h"

static void say_how(lowering *l, const char *reading)
{
    if (!table_get(&l->state->warned, reading))
        onncc_report(l->job, MODEL_TYPES, l->node, "ONNX does not allow %s into %s; %s",
                     dtype_name(l->in[0]->type.dtype), l->row->name, reading);
    table_put(l->job, &l->state->warned, reading, reading);
    l->state->retyped = true;
}

static void retype_product(lowering *l)
{
    value *weights = l->in[1];
    bool reread = weights->constant && weights->type.dtype == ONNCC_U8;
    say_how(l, reread ? "its u8 weights are read as i8, as MATCH's kernels do, and it sums in i32"
                      : "it sums in i32");
    if (reread)
        l->in[1] = onncc_build(l->b, "bitcast", ONNCC_VALUES(weights),
                               ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", "i8")));
    for (size_t i = 0; i < l->input_count; i++)
        l->in[i] = l->in[i] ? cast(l->b, l->in[i], ONNCC_I32) : NULL;
}

/* Integer division truncates, so flooring its result would come too late. */
static void retype_floor(lowering *l)
{
    builder *b = l->b;
    const onncc_node *quotient = l->in[0]->producer;
    say_how(l, "a division before it is read as rounding down");
    l->in[0] = onncc_node_is(quotient, "div")
                   ? divide(b, cast(b, onncc_node_input(quotient, 0), ONNCC_F64),
                            cast(b, onncc_node_input(quotient, 1), ONNCC_F64))
                   : cast(b, l->in[0], ONNCC_F64);
}

void retype_operands(lowering *l)
{
    const value *x = l->in[0];
    if (!x || !dtype_is_integer(x->type.dtype))
        return;
    if (text_has_word("Conv MatMul Gemm", l->row->name) && dtype_bits(x->type.dtype) <= 16) {
        retype_product(l);
    } else if (is_operator(l, "Floor")) {
        retype_floor(l);
    } else if (is_operator(l, "Clip") && (has_attr(l, "min") || has_attr(l, "max"))) {
        say_how(l, "its bounds are read as integers");
        for (size_t i = 1; i <= 2; i++) {
            const char *bound = i == 1 ? "min" : "max";
            double number = fmax(attr_real(l, bound, 0), (double)dtype_min(x->type.dtype));
            if (has_attr(l, bound))
                l->in[i] = scalar_like(l->b, x, fmin(number, (double)dtype_max(x->type.dtype)));
        }
    }
}
