/* Tables of bytes: in the Y stage of the layer before, or else on CDP. */
#include <math.h>

#include "tables.h"
#include "take.h"

/* Y does the output convertor's rounding in its place, so that the table is read at whole steps. */
static bool round_in_y(layer *l)
{
    dla_sdp_stage *y = &l->stages[DLA_Y].fields;
    double zero = ldexp(-(double)l->out.offset * l->out.scale, -l->out.truncate);
    stage *x2 = &l->stages[DLA_X2];
    double rest = (zero - round(zero)) * ldexp(1.0 / l->out.scale, l->out.truncate);
    if (y->enable || (x2->fields.enable && fabs(zero - round(zero)) > 1.0 / 32) ||
        !(fabs(rest) <= INT16_MAX))
        return false;
    if (!x2->fields.enable)
        x2->fields = (dla_sdp_stage){1, DLA_ALU_SUM, DLA_USES_ALU, .operand_precision = DLA_INT16,
                                     .alu_operand = (int32_t)lround(rest)};
    *y = (dla_sdp_stage){1,
                         DLA_ALU_SUM,
                         DLA_USES_ALU | DLA_USES_MUL,
                         .truncate = l->out.truncate,
                         .operand_precision = DLA_INT16,
                         .alu_operand = (int32_t)lround(zero),
                         .mul_operand = l->out.scale};
    l->out = (dla_convertor){.scale = 1, .enable = 1};
    return true;
}

const char *take_lookup(offer *o)
{
    value *x = input_of(o, 0);
    const value *table = input_of(o, 1);
    const char *wrong =
        onncc_value_data(table) ? refuses_tensor(o, o->type) : "its table is not constant";
    if (wrong)
        return wrong;
    int8_t entries[256];
    for (int stored = INT8_MIN; stored <= INT8_MAX; stored++)
        entries[stored - INT8_MIN] =
            (int8_t)(onncc_value_element(table, (stored + storage_offset(dtype_of(x))) & 255) -
                     storage_offset(o->type->dtype));
    draft d;
    if (o->config->y_rate && reopen(o, x, 1, &d) && round_in_y(&d.l)) {
        d.l.stages[DLA_Y].fields.activation = DLA_LUT;
    } else {
        d = pointwise_draft(o, x);
        d.l.kind = CHANNEL_TABLE;
        d.l.cdp = (dla_cdp_op){
            .in = d.l.out, .out = d.l.out, 3, .bypass_squares = 1, .bypass_product = 1};
    }
    d.l.lut = table_of_bytes(o->job, entries);
    return conclude(o, add_draft(o, &d));
}
