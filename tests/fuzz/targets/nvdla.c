/* NVDLA loadables. Each is checked and costed, and one that is cheap is run too. */
#include <string.h>

#include "emu.h"
#include "fuzz.h"

/* A loadable may rightly ask for 2 GiB and for hours. */
enum { MAX_BYTES = 1 << 18, MAX_CYCLES = 1 << 12 };

static bool is_cheap(const emu_machine *m)
{
    uint64_t bytes = m->totals.traffic_bytes;
    for (size_t i = 0; i < m->loadable.memory_count; i++)
        bytes += m->memories[i].used;
    return bytes < MAX_BYTES && m->totals.cycles + m->totals.cpu_cycles < MAX_CYCLES;
}

static emu_fault emulate(onncc_bytes input, const dla_config *config, bool is_dry)
{
    emu_machine m;
    bool ran = emu_load(&m, input.data, input.size, config, is_dry);
    for (size_t i = 0; ran && !is_dry && i < m.input_count; i++)
        memset(m.inputs[i].memory->bytes, (int)input.size, m.inputs[i].tensor->size);
    ran = ran && emu_execute(&m, input.size);
    emu_fault fault = m.error.fault;
    require(ran == (fault == EMU_FINE) && (ran || m.error.remedy), "a refusal gives its cause");
    if (ran && is_dry && is_cheap(&m))
        fault = emulate(input, config, false);
    emu_unload(&m);
    return fault;
}

/* Descriptors are packed fields of 1 to 4 bytes, and an insertion would move them all. */
static size_t mutate(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    (void)room;
    size_t width = (size_t)1 << random_below(seed, 3);
    int64_t number = awkward_number(seed);
    if (size >= width)
        memcpy(data + width * random_below(seed, size / width), &number, width);
    return size;
}

/* The outcome is nv_full's, unless another configuration accepts it. */
static const char *run(onncc_bytes input)
{
    static const char *const outcomes[] = {
        ACCEPTED,     "damaged",       "wrong-config", "too-large", "not-emulated", "bad-field",
        "misaligned", "out-of-bounds", "bad-banks",    "hang",      "race",         "nan-padding"};
    emu_fault fault = emulate(input, dla_config_named("nv_full"), true);
    if (fault != EMU_FINE && emulate(input, dla_config_named("nv_small"), true) == EMU_FINE)
        return ACCEPTED;
    return outcomes[fault];
}

const fuzz_target nvdla_target = {"nvdla", run, mutate};
