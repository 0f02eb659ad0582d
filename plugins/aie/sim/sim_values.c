/* Which operation made each part of each variable, while a kernel is recorded.
 *
 * Vectors must have their true sizes, so that kernels can step pointers to them. So this is kept
 * beside them, by address. Copying a variable copies its tags and records nothing. */
#include <string.h>

#include "sim.h"

enum { SHADOWS = 1 << 16, JUNK = 0xf7 };

typedef struct {
    const void *at;
    sim_tag parts[4];
    int pin;
} shadow;

static shadow shadows[SHADOWS];
static int shadow_count;
static int next_pin = AIE_UNPINNED;

static shadow *slot_for(const void *at)
{
    size_t i = (uintptr_t)at / AIE_ACCESS_ALIGNMENT % SHADOWS;
    while (shadows[i].at && shadows[i].at != at)
        i = (i + 1) % SHADOWS;
    return &shadows[i];
}

static shadow *shadow_of(sim_vector v)
{
    shadow *found = slot_for(v.at);
    sim_require(found->at, "a vector is accessed outside of the kernel's buffers");
    return found;
}

/* Half of an accumulator takes twice the room of a register here. */
static size_t part_bytes(sim_vector v)
{
    return v.element >= AIE_ACC48 ? 2 * AIE_REGISTER_BYTES : AIE_REGISTER_BYTES;
}

void sim_pin(int unit)
{
    next_pin = unit;
}

void sim_declare(sim_vector v)
{
    memset(v.at, JUNK, sim_bytes(v));
    if (sim_is_recording()) {
        shadow *s = slot_for(v.at);
        shadow_count += !s->at;
        sim_require(shadow_count < SHADOWS, "the kernels have too many variables to follow");
        *s = (shadow){v.at, {{0}}, next_pin};
    }
    next_pin = AIE_UNPINNED;
}

static bool is_in_memory(sim_vector v, size_t offset, size_t bytes, sim_access *access)
{
    if (!sim_locate((const char *)v.at + offset, bytes, access))
        return false;
    sim_require(access->offset % AIE_ACCESS_ALIGNMENT == 0, "a vector is not aligned to 16 bytes");
    sim_require(v.element < AIE_ACC48, "accumulators in memory are not modelled");
    return true;
}

/* One in memory is loaded. */
static sim_tag tag_of(sim_vector v, int part)
{
    sim_access access;
    size_t offset = (size_t)part * part_bytes(v);
    size_t bytes = sim_bytes(v) < AIE_REGISTER_BYTES ? sim_bytes(v) : AIE_REGISTER_BYTES;
    sim_tag tags[2] = {{0}};
    if (!is_in_memory(v, offset, bytes, &access))
        return shadow_of(v)->parts[part];
    sim_record((aie_op){AIE_LOAD, AIE_IN_W, .port = access.port, .address = access.offset},
               access.banks, tags);
    return tags[0];
}

static void set_tag(sim_vector v, int part, size_t bytes, sim_tag tag)
{
    sim_access access;
    if (is_in_memory(v, (size_t)part * part_bytes(v), bytes, &access)) {
        aie_op store = {AIE_STORE, .inputs[AIE_X] = {AIE_IN_W, {sim_value_of(tag)}},
                        .port = access.port, .address = access.offset};
        sim_require(tag.value, "an undefined vector is stored");
        sim_record(store, access.banks, (sim_tag[2]){{0}});
        return;
    }
    shadow *s = shadow_of(v);
    s->parts[part] = tag;
    if (s->pin != AIE_UNPINNED && tag.value)
        sim_pin_value(tag.value, s->pin + part);
}

void sim_copy(sim_vector to, size_t to_offset, sim_vector from, size_t from_offset, size_t bytes)
{
    sim_require(to_offset + bytes <= sim_bytes(to) && from_offset + bytes <= sim_bytes(from),
                "a vector has no such part");
    size_t each = part_bytes(to);
    sim_access access;
    is_in_memory(from, from_offset, bytes, &access);
    is_in_memory(to, to_offset, bytes, &access);
    for (size_t done = 0; sim_is_recording() && done < bytes; done += each)
        set_tag(to, (int)((to_offset + done) / each), bytes < each ? bytes : each,
                tag_of(from, (int)((from_offset + done) / each)));
    memmove((char *)to.at + to_offset, (const char *)from.at + from_offset, bytes);
}

void sim_compute(aie_op op, const sim_vector *inputs, int first_part, sim_vector result,
                 int result_part)
{
    if (!sim_is_recording())
        return;
    for (int i = 0; i < AIE_INPUTS; i++)
        for (int part = 0; part < aie_place_parts(op.inputs[i].place); part++)
            op.inputs[i].parts[part] = sim_value_of(tag_of(inputs[i], first_part + part));
    sim_tag tags[2];
    sim_record(op, 0, tags);
    for (int part = 0; part < aie_place_parts(op.result); part++)
        shadow_of(result)->parts[result_part + part] = tags[part];
}

void sim_clear(sim_vector v)
{
    int parts = (int)((sim_bytes(v) - 1) / part_bytes(v)) + 1;
    bool is_sum = v.element >= AIE_ACC48;
    memset(v.at, 0, sim_bytes(v));
    for (int part = 0; part < (is_sum ? 1 : parts); part++)
        sim_compute((aie_op){AIE_MOVE, .result = !is_sum      ? AIE_IN_W
                                                 : parts == 2 ? AIE_IN_BM
                                                              : AIE_IN_AM},
                    (sim_vector[AIE_INPUTS]){{0}}, 0, v, part);
}
