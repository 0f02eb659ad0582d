/* The clock, L1, the cores' registers, and copies. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim_parts.h"

enum { REGISTER_COUNT = 64 };

uint64_t sim_now;
uint8_t sim_l1[DIANA_L1_BYTES];
int sim_analog_is_booted;

static struct {
    uintptr_t registers[REGISTER_COUNT];
    uint64_t written;
    int is_busy;
} cores[SIM_ANALOG + 1];
static int is_enabled;
static size_t planned_bytes = DIANA_L1_BYTES;
static uint64_t noise_state;
static double noise_size;

void sim_fail(const char *what)
{
    fprintf(stderr, "DIANA simulator, cycle %llu: %s\n", (unsigned long long)sim_now, what);
    exit(1);
}

void sim_attach(size_t l2_bytes, int noise_percent, uint64_t seed)
{
    sim_require(l2_bytes <= DIANA_L2_BYTES, "code, weights and tensors do not fit L2");
    noise_size = noise_percent / 100.0;
    noise_state = seed;
}

/* Twelve even draws are nearly normal, and are the same on every machine. */
double sim_noise(void)
{
    double total = -6;
    for (int i = 0; noise_size > 0 && i < 12; i++) {
        noise_state = noise_state * 6364136223846793005U + 1442695040888963407U;
        total += (double)(noise_state >> 40) / (1 << 24);
    }
    return total * noise_size;
}

/* Memories */

/* A rounded copy may pass the last buffer by half its unit. */
void sim_plan(size_t l1_bytes)
{
    planned_bytes = l1_bytes + DIANA_COPY_BYTES / 2;
    sim_require(planned_bytes <= DIANA_L1_BYTES, "the plan does not fit L1");
    for (size_t i = 0; i < planned_bytes; i++)
        sim_l1[i] = (uint8_t)(i * 157 + 91);
}

uint8_t *sim_l1_at(sim_range range)
{
    sim_require(range.offset % DIANA_LANES == 0, "an operand does not start a row of L1");
    sim_require(range.offset + range.bytes <= planned_bytes,
                "an operand lies outside the L1 that was planned");
    return sim_l1 + range.offset;
}

void sim_require_apart(sim_range input, sim_range output)
{
    sim_require(input.offset + input.bytes <= output.offset ||
                    output.offset + output.bytes <= input.offset,
                "a job writes over its own input");
}

void *sim_l2_at(uintptr_t address)
{
    sim_require(address && address % 4 == 0 && address - (uintptr_t)sim_l1 >= DIANA_L1_BYTES,
                "a core is given an address that is not a word of L2");
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Jobs */

void sim_enable(int is_on)
{
    sim_require(!cores[SIM_DIGITAL].is_busy && !cores[SIM_ANALOG].is_busy,
                "the cores are switched while a job has not been waited for");
    is_enabled = is_on;
}

void sim_write(sim_core core, unsigned offset, uintptr_t value)
{
    sim_require(is_enabled, "a core is used before it is enabled");
    sim_require(!cores[core].is_busy, "a core is given a job before the last has been waited for");
    cores[core].registers[offset / 4] = value;
    cores[core].written |= (uint64_t)1 << offset / 4;
}

uintptr_t sim_register(sim_core core, unsigned offset)
{
    sim_require((cores[core].written >> offset / 4 & 1) != 0,
                "a job reads a register that was never set");
    return cores[core].registers[offset / 4];
}

void sim_trigger(sim_core core)
{
    sim_write(core, 0, 0);
    cores[core].is_busy = 1;
}

static uint64_t run_copy(uintptr_t direction)
{
    uintptr_t words = SIM_READ(DIGITAL, hwme_memcpy_n_set);
    sim_require(direction <= DIANA_COPY_IN && words > 0 && words <= DIANA_L1_BYTES / 4,
                "a copy's mode or length is out of range");
    int32_t bytes = diana_round_up(4 * (int32_t)words, DIANA_COPY_BYTES);
    void *l1 = sim_l1_at(
        (sim_range){(uint64_t)SIM_READ(DIGITAL, hwme_l1addr_set) * DIANA_LANES, (uint64_t)bytes});
    void *l2 = SIM_POINTER(DIGITAL, hwme_memcpy_addr_set);
    memcpy(direction == DIANA_COPY_IN ? l1 : l2, direction == DIANA_COPY_IN ? l2 : l1,
           (size_t)bytes);
    return (uint64_t)diana_copy_cycles(bytes);
}

unsigned sim_status(sim_core core)
{
    if (!cores[core].is_busy)
        return 0;
    uintptr_t copying = core == SIM_DIGITAL ? SIM_READ(DIGITAL, hwme_memcpy_op) : 0;
    sim_now +=
        copying ? run_copy(copying)
                : DIANA_JOB_CYCLES + (core == SIM_DIGITAL ? sim_run_digital() : sim_run_analog());
    cores[core].is_busy = 0;
    return 1;
}
