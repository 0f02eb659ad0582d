/* The cores of a graph, their memories and their streams.
 *
 * The host and each core have a clock. A core runs only when the host waits for it, and reads what
 * was sent only then, so a buffer that the host uses again too soon gives wrong results. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aie_costs.h"
#include "sim.h"

enum { MAX_ARRAYS = AIE_STACK_PORT, STACK = MAX_ARRAYS, QUEUED_TRANSFERS = 4, JUNK = 0xd5 };

typedef struct {
    char *shared, *own; /* the program's array, and this core's contents while another runs */
    size_t bytes;
    bool is_placed;
    sim_location at;
    int32_t address; /* in the four modules, as the core sees them */
} buffer;

typedef struct {
    char *at;
    size_t bytes;
    uint64_t start;
} transfer;

typedef struct {
    sim_program *program;
    void (*call)(sim_program *);
    sim_location tile;
    buffer buffers[MAX_ARRAYS + 1];
    int array_count, sent_count;
    transfer sent[QUEUED_TRANSFERS], wanted;
    uint64_t now;
    int32_t code_bytes;
} core;

static core cores[AIE_STREAMS];
static core *running; /* whose contents the arrays have */
static int core_count, starts, fold_limit;
static uint64_t host_now;

void sim_require(bool condition, const char *otherwise)
{
    if (condition)
        return;
    fprintf(stderr, "AI Engine simulator: %s\n", otherwise);
    exit(1);
}

/* Building the graph */

int sim_add_core(sim_program *program, void (*call)(sim_program *))
{
    sim_require(core_count < AIE_STREAMS, "the graph has more streams than the array");
    cores[core_count] = (core){program, call, {-1, -1, 0}, .buffers[STACK].bytes = AIE_STACK_BYTES};
    return core_count++;
}

void sim_place_core(int number, sim_location tile)
{
    cores[number].tile = tile;
}

int sim_add_array(int number, void *array, size_t bytes)
{
    core *c = &cores[number];
    sim_require(c->array_count < MAX_ARRAYS, "a core has too many arrays to follow");
    c->buffers[c->array_count] = (buffer){array, .bytes = bytes};
    return c->array_count++;
}

void sim_place_array(int number, int array, sim_location at)
{
    cores[number].buffers[array].at = at;
    cores[number].buffers[array].is_placed = true;
}

void sim_place_stack(int number, sim_location at)
{
    sim_place_array(number, STACK, at);
}

static bool is_on_array(sim_location at)
{
    return at.column >= 0 && at.column < AIE_COLUMNS && at.row >= 0 && at.row < AIE_ROWS;
}

/* South, west, north and east. A core's own module is to its east in even rows. */
static sim_location module_of(sim_location tile, int side)
{
    const int columns[AIE_MODULES] = {0, tile.row % 2 - 1, 0, tile.row % 2};
    static const int rows[AIE_MODULES] = {-1, 0, 1, 0};
    return (sim_location){tile.column + columns[side], tile.row + rows[side], 0};
}

static bool is_same_tile(sim_location a, sim_location b)
{
    return a.column == b.column && a.row == b.row;
}

/* One that the graph does not place follows the last such, in the first module with room. */
static void give_address(const core *c, buffer *b, int32_t *unplaced_end)
{
    if (!b->is_placed) {
        int32_t first = (*unplaced_end + AIE_REGISTER_BYTES - 1) & -AIE_REGISTER_BYTES;
        if (first % AIE_MODULE_BYTES + b->bytes > AIE_MODULE_BYTES)
            first += AIE_MODULE_BYTES - first % AIE_MODULE_BYTES;
        sim_require(first < AIE_MODULES * AIE_MODULE_BYTES, "a core's buffers do not fit");
        b->at = module_of(c->tile, first / AIE_MODULE_BYTES);
        b->at.offset = first % AIE_MODULE_BYTES;
        *unplaced_end = first + (int32_t)b->bytes;
    }
    int side = 0;
    while (side < AIE_MODULES && !is_same_tile(module_of(c->tile, side), b->at))
        side++;
    sim_require(side < AIE_MODULES && is_on_array(b->at), "a buffer is out of its core's reach");
    sim_require(b->at.offset >= 0 && b->at.offset % AIE_ACCESS_ALIGNMENT == 0 &&
                    (size_t)b->at.offset + b->bytes <= AIE_MODULE_BYTES,
                "a buffer is not aligned, or does not fit its module");
    b->address = side * AIE_MODULE_BYTES + b->at.offset;
}

static void require_apart(const core *c, const core *other)
{
    sim_require(c == other || !is_same_tile(c->tile, other->tile), "two kernels share a core");
    for (const buffer *a = c->buffers; a <= c->buffers + STACK; a++)
        for (const buffer *b = other->buffers; a->bytes && b <= other->buffers + STACK; b++)
            sim_require(a == b || !is_same_tile(a->at, b->at) || a->at.offset > b->at.offset ||
                            !b->bytes || (size_t)(b->at.offset - a->at.offset) >= a->bytes,
                        "two buffers overlap");
}

void sim_start_graph(int limit)
{
    if (starts++)
        return;
    fold_limit = limit;
    for (core *c = cores; c < cores + core_count; c++) {
        int32_t unplaced_end = 0;
        sim_require(is_on_array(c->tile), "a kernel has no place on the array");
        for (buffer *b = c->buffers; b <= c->buffers + STACK; b++) {
            if (!b->bytes)
                continue;
            give_address(c, b, &unplaced_end);
            b->own = malloc(b->bytes);
            sim_require(b->own, "the simulator is out of memory");
            memset(b->own, JUNK, b->bytes);
        }
    }
    for (int pair = 0; pair < core_count * core_count; pair++)
        require_apart(&cores[pair / core_count], &cores[pair % core_count]);
}

static void write_profiles(const char *path)
{
    FILE *file = fopen(path, "a");
    sim_require(file, "the file that ONNCC_AIE_PROFILE names cannot be written");
    for (const sim_profile *p = sim_profiles(); p; p = p->next)
        fprintf(file,
                "{\"kernel\": \"%s\", \"calls\": %" PRId64 ", \"cycles\": %" PRId64
                ", \"stalls\": %" PRId64
                ", \"period\": %d, \"spills\": %d, \"moves\": %d, \"bytes\": %d}\n",
                p->name, p->calls, p->timing.cycles + p->stalls, p->stalls, p->timing.period,
                p->timing.spills, p->timing.moves, p->timing.bytes);
    sim_require(fclose(file) == 0, "the file that ONNCC_AIE_PROFILE names cannot be written");
}

void sim_stop_graph(void)
{
    if (--starts)
        return;
    const char *path = getenv("ONNCC_AIE_PROFILE");
    if (path && *path)
        write_profiles(path);
    running = NULL;
    for (core *c = cores; c < cores + core_count; c++)
        for (buffer *b = c->buffers; b <= c->buffers + STACK; b++)
            free(b->own);
}

/* The host's side */

uint64_t sim_host_work(uint64_t cycles)
{
    return host_now += cycles;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static transfer start_transfer(const void *at, size_t bytes)
{
    sim_require(starts > 0, "a transfer starts before the graph");
    sim_require((uintptr_t)at % AIE_ACCESS_ALIGNMENT == 0 && bytes % AIE_ACCESS_ALIGNMENT == 0 &&
                    bytes > 0,
                "a transfer is empty, or is not aligned to 16 bytes");
    return (transfer){(char *)at, bytes, sim_host_work(AIE_DRIVER_CYCLES)};
}

void sim_send(int number, const void *from, size_t bytes)
{
    core *c = &cores[number];
    sim_require(c->sent_count < QUEUED_TRANSFERS, "a stream has too many transfers queued");
    c->sent[c->sent_count++] = start_transfer(from, bytes);
}

void sim_receive(int number, void *to, size_t bytes)
{
    sim_require(!cores[number].wanted.bytes, "a result is asked for before the last has come");
    cores[number].wanted = start_transfer(to, bytes);
}

static void switch_to(core *c)
{
    for (int i = 0; running && running != c && i < running->array_count; i++)
        memcpy(running->buffers[i].own, running->buffers[i].shared, running->buffers[i].bytes);
    for (int i = 0; running != c && i < c->array_count; i++)
        memcpy(c->buffers[i].shared, c->buffers[i].own, c->buffers[i].bytes);
    running = c;
}

void sim_wait(int number)
{
    core *c = &cores[number];
    switch_to(c);
    while (c->wanted.bytes) {
        c->now = later(c->now, c->sent[0].start + AIE_STREAM_LATENCY) + AIE_JOB_CYCLES;
        c->call(c->program);
    }
    host_now = later(host_now + AIE_DRIVER_CYCLES, c->now + AIE_STREAM_LATENCY);
}

/* The core's side */

static void *take(transfer *t, size_t bytes, uint64_t latency)
{
    running->now = later(running->now, t->start + latency) + bytes / AIE_STREAM_BYTES;
    t->bytes -= bytes;
    t->at += bytes;
    return t->at - bytes;
}

void sim_read_stream(void *to, size_t bytes)
{
    core *c = running;
    sim_require(c->sent_count && c->sent[0].bytes >= bytes,
                "deadlock: a core waits for more than the host has sent");
    memcpy(to, take(c->sent, bytes, AIE_STREAM_LATENCY), bytes);
    if (!c->sent[0].bytes)
        memmove(c->sent, c->sent + 1, (size_t)--c->sent_count * sizeof *c->sent);
}

void sim_write_stream(const void *from, size_t bytes)
{
    sim_require(running->wanted.bytes >= bytes, "deadlock: a core writes more than the host takes");
    memcpy(take(&running->wanted, bytes, 0), from, bytes);
}

static uint32_t bank_of(int32_t address)
{
    return 1U << (2 * (address / AIE_BANK_BYTES) + address / AIE_ACCESS_ALIGNMENT % 2);
}

bool sim_locate(const void *address, size_t bytes, sim_access *found)
{
    for (int i = 0; running && i < running->array_count; i++) {
        const buffer *b = &running->buffers[i];
        size_t offset = (uintptr_t)address - (uintptr_t)b->shared;
        if (offset >= b->bytes)
            continue;
        sim_require(offset + bytes <= b->bytes, "a vector passes the end of its buffer");
        int32_t first = b->address + (int32_t)offset;
        *found =
            (sim_access){i, (int32_t)offset, bank_of(first) | bank_of(first + (int32_t)bytes - 1)};
        return true;
    }
    return false;
}

uint32_t sim_stack_banks(void)
{
    int32_t address = running->buffers[STACK].address;
    return bank_of(address) | bank_of(address + AIE_ACCESS_ALIGNMENT);
}

int sim_fold_limit(void)
{
    return fold_limit;
}

/* A program's size is kept with the first core that has it. */
void sim_core_work(int64_t cycles, int32_t new_code_bytes)
{
    core *first = cores;
    while (first->program != running->program)
        first++;
    first->code_bytes += new_code_bytes;
    sim_require(AIE_SYSTEM_BYTES + first->code_bytes <= AIE_PROGRAM_BYTES,
                "the kernels of a core do not fit its program memory");
    running->now += (uint64_t)cycles;
}
