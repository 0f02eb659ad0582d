/* Opening the chip, and moving tiles between its memories. L1 is taken for each run and given back,
 * so that several models can take turns. */
#include "gap9.h"

#ifndef GAP9_SIMULATOR
#include <bsp/flash/hyperflash.h>
#include <bsp/fs.h>
#include <bsp/fs/readfs.h>
#include <bsp/ram/hyperram.h>
#endif

enum { LOAD_CHUNK = 4096, MAX_DMA_BYTES = 0xfff8 };

/* GAP9's own SDK picks the board's devices; the open one names them. */
#ifdef __GAP9__
#define RAM_CONF pi_default_ram_conf
#define FLASH_CONF pi_default_flash_conf
#define RAM_CONF_INIT pi_default_ram_conf_init
#define FLASH_CONF_INIT pi_default_flash_conf_init
#else
#define RAM_CONF pi_hyperram_conf
#define FLASH_CONF pi_hyperflash_conf
#define RAM_CONF_INIT pi_hyperram_conf_init
#define FLASH_CONF_INIT pi_hyperflash_conf_init
#endif

static int send_task(gap9_state *state, gap9_slot *slot, void (*function)(void *))
{
    pi_cluster_task(&slot->task, function, slot);
#ifndef __GAP9__
    slot->task.stack_size = GAP9_CONTROLLER_STACK;
#endif
    slot->task.slave_stack_size = GAP9_WORKER_STACK;
    slot->is_pending = pi_cluster_send_task_to_cl_async(&state->cluster, &slot->task,
                                                        pi_task_block(&slot->done)) == 0;
    return !slot->is_pending;
}

static void await_task(gap9_slot *slot)
{
    if (slot->is_pending)
        pi_task_wait_on(&slot->done);
    slot->is_pending = 0;
}

void gap9_drain(void *argument)
{
    gap9_state *state = argument;
    await_task(&state->slots[state->next_slot]);
    await_task(&state->slots[!state->next_slot]);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

/* PMSIS takes the stacks from L1 at the first task, and keeps them. With that done here, it is
 * gap9_begin that finds L1 too small, and it can say so. */
int gap9_open(gap9_state *state)
{
    struct pi_cluster_conf conf;
    pi_cluster_conf_init(&conf);
    pi_open_from_conf(&state->cluster, &conf);
    if (pi_cluster_open(&state->cluster) != 0)
        return 1;
    int failed = send_task(state, &state->slots[0], do_nothing);
    gap9_drain(state);
    if (failed)
        pi_cluster_close(&state->cluster);
    return failed;
}

static int copy_file_to_l3(gap9_state *state, struct pi_device *files)
{
    const k_memory_needs *needs = &state->needs;
    pi_fs_file_t *file = pi_fs_open(files, needs->weights_file, 0);
    void *chunk = file ? pi_l2_malloc(LOAD_CHUNK) : NULL;
    int failed = !chunk || pi_fs_seek(file, (unsigned)needs->main_weight_bytes) != 0;
    for (uint32_t done = 0; !failed && done < needs->far_weight_bytes; done += LOAD_CHUNK) {
        int32_t bytes = gap9_min(LOAD_CHUNK, (int32_t)(needs->far_weight_bytes - done));
        failed = pi_fs_read(file, chunk, (uint32_t)bytes) != bytes;
        pi_ram_write(&state->ram, state->l3 + done, chunk, (uint32_t)bytes);
    }
    if (chunk)
        pi_l2_free(chunk, LOAD_CHUNK);
    if (file)
        pi_fs_close(file);
    return failed;
}

static int load_far_weights(gap9_state *state)
{
    struct pi_device flash;
    struct pi_device files;
    struct FLASH_CONF flash_conf;
    struct pi_readfs_conf files_conf;
    FLASH_CONF_INIT(&flash_conf);
    pi_open_from_conf(&flash, &flash_conf);
    if (pi_flash_open(&flash) != 0)
        return 1;
    pi_readfs_conf_init(&files_conf);
    files_conf.fs.flash = &flash;
    pi_open_from_conf(&files, &files_conf);
    int failed = pi_fs_mount(&files) != 0;
    if (!failed) {
        failed = copy_file_to_l3(state, &files);
        pi_fs_unmount(&files);
    }
    pi_flash_close(&flash);
    return failed;
}

int gap9_load(gap9_state *state, const k_memory_needs *needs, char **levels)
{
    state->needs = *needs;
#ifdef GAP9_SIMULATOR
    sim_attach(needs->weights, needs->main_weight_bytes + needs->far_weight_bytes,
               needs->main_bytes);
#endif
    pi_freq_set(PI_FREQ_DOMAIN_FC, needs->megahertz * 1000000);
    pi_freq_set(PI_FREQ_DOMAIN_CL, needs->megahertz * 1000000);
    pi_freq_set(PI_FREQ_DOMAIN_PERIPH, needs->megahertz * 1000000);
    if (!needs->far_bytes)
        return 0;
    struct RAM_CONF conf;
    RAM_CONF_INIT(&conf);
    pi_open_from_conf(&state->ram, &conf);
    if (pi_ram_open(&state->ram) != 0)
        return 1;
    state->has_l3 = pi_ram_alloc(&state->ram, &state->l3, (uint32_t)needs->far_bytes) == 0;
    if (!state->has_l3) {
        pi_ram_close(&state->ram);
        return 1;
    }
    levels[needs->far_level] = (char *)(uintptr_t)state->l3; /* NOLINT(performance-no-int-to-ptr) */
    return needs->far_weight_bytes && load_far_weights(state);
}

static uint32_t l1_bytes(const gap9_state *state)
{
    return (uint32_t)state->needs.near_bytes + GAP9_CONTEXT_BYTES + 2 * GAP9_L1_MARGIN;
}

int gap9_begin(gap9_state *state, char **levels)
{
    state->l1 = pi_cl_l1_malloc(&state->cluster, l1_bytes(state));
    if (state->l1)
        levels[state->needs.near_level] = (char *)state->l1 + GAP9_L1_MARGIN + GAP9_CONTEXT_BYTES;
    return !state->l1;
}

void gap9_end(gap9_state *state)
{
    pi_cl_l1_free(&state->cluster, state->l1, (int)l1_bytes(state));
}

int gap9_use_threads(gap9_state *state, int threads)
{
    (void)state, (void)threads;
    return 0;
}

void gap9_close(gap9_state *state)
{
    if (state->has_l3) {
        pi_ram_free(&state->ram, state->l3, (uint32_t)state->needs.far_bytes);
        pi_ram_close(&state->ram);
    }
    pi_cluster_close(&state->cluster);
}

/* A load from L2 takes a core of the cluster 15 cycles, so a layer's description moves to L1 first.
 */
typedef struct {
    pi_cl_dma_copy_t copies[K_CHANNELS];
    gap9_layer layer;
} context;

typedef char context_fits[sizeof(context) <= GAP9_CONTEXT_BYTES ? 1 : -1];

static void take_over(void *argument)
{
    const gap9_slot *slot = argument;
    context *near = slot->layer.pass.tile.state;
    pi_cl_dma_copy_t *copy = near->copies;
    copy->ext = (uintptr_t)&slot->layer;
    copy->loc = (uintptr_t)&near->layer;
    copy->size = sizeof near->layer;
    copy->dir = PI_CL_DMA_DIR_EXT2LOC;
    copy->merge = 0;
    pi_cl_dma_memcpy(copy);
    pi_cl_dma_wait(copy);
    GAP9_SPEND(GAP9_PASS_CYCLES);
    slot->run(&near->layer.pass);
}

/* It fails only if the program's own tasks have since taken the stacks' room. A layer has no way to
 * return that, and skipping it would give wrong outputs. */
void gap9_on_cluster(void (*run)(k_pass *), k_pass *pass)
{
    gap9_state *state = pass->tile.state;
    gap9_slot *slot = &state->slots[state->next_slot];
    context *near = (void *)((char *)state->l1 + GAP9_L1_MARGIN);
    state->next_slot = !state->next_slot;
    await_task(slot);
    slot->run = run;
    slot->layer.pass = *pass;
    slot->layer.nest = *pass->tile.nest;
    slot->layer.stage = *pass->stage;
    slot->layer.pass.tile.nest = &near->layer.nest;
    slot->layer.pass.tile.state = near;
    slot->layer.pass.stage = &near->layer.stage;
    if (send_task(state, slot, take_over) != 0)
        __builtin_abort();
}

/* The DMA has two dimensions, and PMSIS counts its bytes in 16 bits. So a transfer is several
 * commands, of which the later ones share the first's counter. */
void gap9_start_dma(void *near, const k_transfer *t, int channel)
{
    pi_cl_dma_copy_t merged;
    pi_cl_dma_copy_t *copy = &((context *)near)->copies[channel];
    uintptr_t nearer = (uintptr_t)t->nearer;
    GAP9_SPEND(GAP9_MOVE_CYCLES + (channel == K_PREFETCH_CHANNEL ? 0 : GAP9_PLACE_CYCLES));
    for (size_t plane = 0; plane < t->planes; plane++) {
        uintptr_t further = (uintptr_t)(t->further + (ptrdiff_t)plane * t->plane_stride);
        for (size_t row = 0, done = 0; row < t->rows; copy = &merged) {
            size_t length =
                t->row_bytes - done < MAX_DMA_BYTES ? t->row_bytes - done : MAX_DMA_BYTES;
            size_t rows = length < t->row_bytes ? 1 : t->rows - row;
            rows = rows * length > MAX_DMA_BYTES ? MAX_DMA_BYTES / length : rows;
            copy->ext = further + row * (size_t)t->row_stride + done;
            copy->loc = nearer;
            copy->size = (uint16_t)(length * rows);
            copy->stride = (uint32_t)t->row_stride;
            copy->length = (uint32_t)length;
            copy->dir = t->is_inward ? PI_CL_DMA_DIR_EXT2LOC : PI_CL_DMA_DIR_LOC2EXT;
            copy->merge = copy == &merged;
            if (rows > 1)
                pi_cl_dma_memcpy_2d(copy);
            else
                pi_cl_dma_memcpy(copy);
            nearer += length * rows;
            done = done + length < t->row_bytes ? done + length : 0;
            row += done ? 0 : rows;
        }
    }
}

void gap9_wait_dma(void *near, int channel)
{
    pi_cl_dma_wait(&((context *)near)->copies[channel]);
}

void gap9_start_l3(void *argument, const k_transfer *t, int channel)
{
    gap9_state *state = argument;
    uint32_t plane_bytes = (uint32_t)(t->rows * t->row_bytes);
    for (size_t plane = 0; plane < t->planes; plane++) {
        if (plane > 0)
            gap9_wait_l3(state, channel);
        uint32_t address = (uint32_t)((uintptr_t)t->further + plane * (size_t)t->plane_stride);
        pi_task_t *request = pi_task_block(&state->requests[channel]);
        if (t->rows > 1)
            pi_ram_copy_2d_async(&state->ram, address, t->nearer + plane * plane_bytes, plane_bytes,
                                 (uint32_t)t->row_stride, (uint32_t)t->row_bytes, t->is_inward,
                                 request);
        else
            pi_ram_copy_async(&state->ram, address, t->nearer + plane * plane_bytes, plane_bytes,
                              t->is_inward, request);
    }
}

void gap9_wait_l3(void *state, int channel)
{
    pi_task_wait_on(&((gap9_state *)state)->requests[channel]);
}
