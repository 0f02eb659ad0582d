/* SDP's operands in memory, in the lanes of the result that they go with. */
#include "lower.h"

/* Each number has 16 bits, and where there are two the ALU's comes first. */
static cube constant_operand(lowering *c, const layer *l, const stage *s, lane_map map)
{
    bool by_element = s->fields.mode == DLA_PER_ELEMENT;
    int32_t height = by_element ? l->result.height : 1;
    int32_t width = by_element ? l->result.width : 1;
    int64_t area = (int64_t)height * width;
    size_t numbers = (size_t) !!s->alu + !!s->mul;
    size_t atom = (size_t)c->lanes * numbers * sizeof(int16_t);
    cube made = {
        NULL, 0, width, height, map.lanes, atom, atom * (size_t)width, atom * (size_t)area};
    int16_t *data = stage_constant(c, cube_bytes(c, made));
    for (int64_t i = 0; i < map.channels * area; i++) {
        int32_t lane = map.lane_of[i / area];
        int16_t *to =
            data +
            (size_t)((lane / c->lanes * area + i % area) * c->lanes + lane % c->lanes) * numbers;
        if (s->alu)
            *to++ = s->alu[i];
        if (s->mul)
            *to = s->mul[i];
    }
    made.buffer = keep_constant(c, cube_bytes(c, made));
    return made;
}

finish prepare_finish(lowering *c, const layer *l, const tensor *inputs, lane_map map)
{
    finish f = {l};
    for (int i = 0; i < DLA_STAGES; i++) {
        const stage *s = &l->stages[i];
        if (s->input)
            f.operands[i] = conformed(c, inputs[s->input], map).at;
        else if (s->fields.mode != DLA_PER_LAYER)
            f.operands[i] = constant_operand(c, l, s, map);
    }
    return f;
}
