/* usage: harness FOLDER
 * The conformance kit links this in place of the harness. It runs the model on FOLDER/input_N.raw,
 * and fails if that touches memory that is not its own. No part of the model is compiled anew.
 *
 * - The arena, the weights and each tensor lie against a page that cannot be touched: after them in
 *   one run, and before them in another. Inputs and weights cannot be written.
 * - After each layer, a memory may have changed only in the buffers that the plan gives it then. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif

#include "guard.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

/* A fence is a multiple of any size of page. */
enum { FENCE_BYTES = 1 << 20, FILLING = 0xff, MOST_BLOCKS = 256, MOST_LEVELS = 16 };

typedef struct {
    const char *role;
    char *pages, *data;
    size_t page_bytes, bytes;
} block;

static block blocks[MOST_BLOCKS];
static size_t block_count, running_layer;
static char *earlier[MOST_LEVELS]; /* what each level held before the running layer */

static void require(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "cannot %s\n", what);
    exit(2);
}

/* Blocks */

static block *add_block(const char *role, size_t bytes, size_t alignment, int is_at_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t inner = (bytes + page - 1) / page * page;
    char *outer =
        mmap(NULL, inner + 2 * (size_t)FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(outer != MAP_FAILED && block_count < MOST_BLOCKS &&
                mprotect(outer + FENCE_BYTES, inner, PROT_READ | PROT_WRITE) == 0,
            "map the model's memory");
    char *pages = memset(outer + FENCE_BYTES, FILLING, inner);
    size_t gap = is_at_end ? (inner - bytes) / alignment * alignment : 0;
    blocks[block_count] = (block){role, pages, pages + gap, inner, bytes};
    return &blocks[block_count++];
}

static char *sealed(const block *b)
{
    require(mprotect(b->pages, b->page_bytes, PROT_READ) == 0, "protect the model's memory");
    return b->data;
}

static void blame(const block *b, const char *address, const char *deed)
{
    if (running_layer < harness_subject.layer_count)
        fprintf(stderr, "layer %zu ", running_layer);
    else
        fputs("the model ", stderr);
    fprintf(stderr, "%s byte %td of %s, which has %zu\n", deed, address - b->data, b->role,
            b->bytes);
    _exit(1);
}

static void on_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    const char *address = fault->si_addr;
    for (const block *b = blocks; b < blocks + block_count; b++) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)b->pages;
        if (offset + FENCE_BYTES < b->page_bytes + 2 * (size_t)FENCE_BYTES)
            blame(b, address, offset < b->page_bytes ? "writes the read-only" : "touches");
    }
    signal(number, SIG_DFL);
}

/* Between a block and its pages' ends. */
static void check_margins(void)
{
    for (const block *b = blocks; b < blocks + block_count; b++) {
        for (const char *at = b->pages; at < b->pages + b->page_bytes; at++) {
            at += at == b->data ? b->bytes : 0;
            if (at < b->pages + b->page_bytes && *at != (char)FILLING)
                blame(b, at, "writes");
        }
    }
}

/* Levels */

/* A chip's near memory need not be at an address that this process can read. */
static int is_readable(const char *start, size_t bytes)
{
    int ends[2];
    require(pipe(ends) == 0, "make a pipe");
    int answer = write(ends[1], start, 1) == 1 && write(ends[1], start + bytes - 1, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return answer;
}

/* The first call only remembers what is there. */
static void watch_level(size_t number)
{
    const guard_model *model = &guard_subject;
    const guard_level *level = &model->levels[number];
    char *now = model->addresses[number];
    char *before = earlier[number];
    if (!before) {
        if (level->bytes && now && is_readable(now, level->bytes) &&
            (earlier[number] = malloc(level->bytes)))
            memcpy(earlier[number], now, level->bytes);
        return;
    }
    for (const guard_buffer *b = model->buffers; b < model->buffers + model->buffer_count; b++)
        if (b->level == number && b->first <= running_layer && running_layer <= b->last)
            memcpy(before + b->offset, now + b->offset, b->bytes);
    if (memcmp(before, now, level->bytes) == 0)
        return;
    size_t offset = 0;
    while (before[offset] == now[offset])
        offset++;
    fprintf(stderr, "layer %zu writes byte %zu of %s, which is in none of its buffers\n",
            running_layer, offset, level->name);
    _exit(1);
}

static void watch_levels(void)
{
    for (size_t i = 0; i < guard_subject.level_count; i++)
        watch_level(i);
}

static void after_layer(void *user, size_t layer, const void *data, size_t bytes)
{
    (void)user, (void)data, (void)bytes;
    watch_levels();
    running_layer = layer + 1;
}

/* Running */

static const void *read_input(const char *folder, size_t number, int is_at_end)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/input_%zu.raw", folder, number);
    const block *b = add_block("an input", harness_subject.input_bytes[number], 1, is_at_end);
    FILE *file = fopen(path, "rb");
    require(file && fread(b->data, 1, b->bytes, file) == b->bytes, "read an input");
    fclose(file);
    return sealed(b);
}

static void run_once(const char *folder, int is_at_end)
{
    const harness_model *model = &harness_subject;
    const void *inputs[MOST_BLOCKS];
    void *outputs[MOST_BLOCKS];
    for (size_t i = 0; i < model->input_count; i++)
        inputs[i] = read_input(folder, i, is_at_end);
    for (size_t i = 0; i < model->output_count; i++)
        outputs[i] = add_block("an output", model->output_bytes[i], 1, is_at_end)->data;
    const block *arena = add_block("the arena", model->arena_bytes, model->alignment, is_at_end);
    const block *weights =
        add_block("the weights", guard_subject.weight_bytes, model->alignment, is_at_end);
    memcpy(weights->data, guard_subject.weights, weights->bytes);
    require(guard_subject.start(arena->data, sealed(weights)) == 0, "start the model");
    /* Not earlier, since a device's driver may set a handler of its own. */
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    running_layer = 0;
    watch_level(0);
    require(model->run(inputs, outputs, after_layer, NULL) == 0, "run the model");
    model->stop();
    check_margins();
    for (size_t i = 0; i < guard_subject.level_count; i++) {
        free(earlier[i]);
        earlier[i] = NULL;
    }
}

int main(int argc, char **argv)
{
    require(argc == 2, "run without the folder of the inputs");
    require(guard_subject.level_count <= MOST_LEVELS, "watch so many memories");
    run_once(argv[1], 1);
    run_once(argv[1], 0);
    return 0;
}
