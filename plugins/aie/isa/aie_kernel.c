/* Collecting a kernel's operations, and the steps that time them. */
#include "aie_vliw.h"

void aie_kernel_start(aie_kernel *k)
{
    k->op_count = k->instruction_count = 0;
    k->is_too_long = false;
    k->joined[0] = 0;
    k->timing = (aie_timing){0};
}

aie_operand aie_kernel_add(aie_kernel *k, aie_op op)
{
    aie_operand result = {op.result, {0}};
    k->is_too_long |= k->op_count == AIE_MAX_OPS;
    if (k->is_too_long)
        return result;
    for (int part = 0; part < 2; part++) {
        aie_value value = aie_result_of(k->op_count, part);
        k->joined[value] = value;
        result.parts[part] = (aie_value)(part < aie_place_parts(op.result) ? value : 0);
    }
    k->ops[k->op_count] = op;
    k->ops[k->op_count++].pin = AIE_UNPINNED;
    return result;
}

static aie_value variable_of(const aie_kernel *k, aie_value value)
{
    while (k->joined[value] != value)
        value = k->joined[value];
    return value;
}

void aie_kernel_join(aie_kernel *k, aie_value first, aie_value later)
{
    if (first && later)
        k->joined[variable_of(k, later)] = variable_of(k, first);
}

static void name_variables(aie_kernel *k)
{
    for (int value = 1; value <= 2 * k->op_count; value++)
        k->joined[value] = variable_of(k, (aie_value)value);
    for (aie_op *op = k->ops; op < k->ops + k->op_count; op++)
        for (aie_operand *in = op->inputs; in < op->inputs + AIE_INPUTS; in++)
            for (int part = 0; part < aie_place_parts(in->place); part++)
                in->parts[part] = k->joined[in->parts[part]];
}

/* A store narrows an accumulator on its way. The srs is left without users, and so is dropped. */
static void fuse_stores(aie_kernel *k)
{
    for (int i = 0; i < k->op_count; i++) {
        aie_operand *stored = &k->ops[i].inputs[AIE_X];
        for (int j = i - 1; k->ops[i].kind == AIE_STORE && j >= 0; j--) {
            if (k->ops[j].kind != AIE_SRS && k->ops[j].kind != AIE_STORE)
                break;
            if (k->ops[j].kind == AIE_SRS && stored->parts[0] == aie_result_of(j, 0))
                *stored = k->ops[j].inputs[AIE_X];
        }
    }
}

bool aie_kernel_time(aie_kernel *k, int fold_limit)
{
    if (k->is_too_long)
        return false;
    fuse_stores(k);
    name_variables(k);
    aie_allocate(k);
    int first_moves = aie_add_constants(k);
    if (!k->is_too_long)
        aie_pipeline(k, first_moves, fold_limit);
    return !k->is_too_long;
}
