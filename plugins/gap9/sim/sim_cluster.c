/* The clock, the cores and L1. Workers run one after another, each from the time of the fork. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim_parts.h"

uint64_t sim_now;
sim_core sim_running;

static uint32_t core_id;
static uint8_t *l1;
static size_t l1_bytes;
static pi_task_t *queued_tasks;
static uint64_t cluster_free_at;

void sim_fail(const char *what)
{
    fprintf(stderr, "GAP9 simulator, cycle %llu: %s\n", (unsigned long long)sim_now, what);
    exit(1);
}

void pi_open_from_conf(struct pi_device *device, void *conf)
{
    (void)conf;
    device->is_open = 0;
}

int pi_freq_set(int domain, uint32_t hertz)
{
    (void)domain;
    sim_require(hertz <= 370000000, "the clock is above 370 MHz");
    return 0;
}

void *pi_l2_malloc(int bytes)
{
    return malloc((size_t)bytes);
}

void pi_l2_free(void *chunk, int bytes)
{
    (void)bytes;
    free(chunk);
}

/* L1. One block is all that the runtime asks for, and a sanitizer sees its ends. */

void *pi_cl_l1_malloc(struct pi_device *device, uint32_t bytes)
{
    sim_require(device->is_open, "L1 is allocated while the cluster is off");
    if (l1 || bytes > GAP9_L1_BYTES || !(l1 = malloc(bytes)))
        return NULL;
    l1_bytes = bytes;
    return memset(l1, 0xa5, bytes);
}

void pi_cl_l1_free(struct pi_device *device, void *chunk, int bytes)
{
    sim_require(device->is_open && chunk == l1 && (size_t)bytes == l1_bytes,
                "L1 is not freed as it was allocated");
    sim_require(!queued_tasks, "L1 is freed before a task has been waited for");
    free(l1);
    l1 = NULL;
    l1_bytes = 0;
}

int sim_touches_l1(const void *data, size_t bytes)
{
    return (uintptr_t)data < (uintptr_t)l1 + l1_bytes && (uintptr_t)l1 < (uintptr_t)data + bytes;
}

void sim_check_l1(const void *data, size_t bytes)
{
    uintptr_t offset = (uintptr_t)data - (uintptr_t)l1;
    sim_require(bytes == 0 || (offset >= GAP9_L1_MARGIN && offset <= l1_bytes &&
                               offset + bytes + GAP9_L1_MARGIN <= l1_bytes),
                "an operand lies outside the L1 that was planned");
}

uint8_t *sim_l1_at(uint32_t address, size_t bytes)
{
    uint32_t offset = address - (uint32_t)(uintptr_t)l1;
    sim_require(offset < l1_bytes, "NE16 is given an address outside L1");
    sim_check_l1(l1 + offset, bytes);
    return l1 + offset;
}

/* Cores */

void pi_cluster_conf_init(struct pi_cluster_conf *conf)
{
    conf->id = 0;
}

int pi_cluster_open(struct pi_device *device)
{
    device->is_open = 1;
    return 0;
}

int pi_cluster_close(struct pi_device *device)
{
    device->is_open = 0;
    return 0;
}

struct pi_cluster_task *pi_cluster_task(struct pi_cluster_task *task, void (*entry)(void *),
                                        void *arg)
{
    *task = (struct pi_cluster_task){entry, arg, 2048, 1024};
    return task;
}

int pi_cluster_send_task_to_cl_async(struct pi_device *device, struct pi_cluster_task *task,
                                     pi_task_t *done)
{
    sim_require(device->is_open && sim_running == SIM_FABRIC_CONTROLLER,
                "a task is sent to a cluster that is off, or from the cluster");
    sim_require(l1_bytes + task->stack_size + GAP9_CORES * task->slave_stack_size <= GAP9_L1_BYTES,
                "the stacks do not fit L1");
    sim_now += GAP9_SEND_CYCLES;
    *done = (pi_task_t){.work = task, .sent_at = sim_now, .is_pending = 1};
    pi_task_t **end = &queued_tasks;
    while (*end)
        end = &(*end)->next;
    *end = done;
    return 0;
}

/* The cluster's clock is put back to when it could have begun. */
static void run_oldest_task(void)
{
    pi_task_t *oldest = queued_tasks;
    uint64_t host_now = sim_now;
    sim_now = sim_later(cluster_free_at, oldest->sent_at) + GAP9_TASK_CYCLES;
    sim_running = SIM_CONTROLLER;
    oldest->work->entry(oldest->work->arg);
    sim_running = SIM_FABRIC_CONTROLLER;
    sim_require(!sim_dma_is_busy() && !sim_ne16_is_busy(),
                "a task ends without waiting for a transfer or a job");
    cluster_free_at = sim_now;
    oldest->done_at = sim_now + GAP9_WAKE_CYCLES;
    oldest->work = NULL;
    queued_tasks = oldest->next;
    sim_now = host_now;
}

pi_task_t *pi_task_block(pi_task_t *task)
{
    sim_require(!task->is_pending, "a request is used again before it is waited for");
    return task;
}

void pi_task_wait_on(pi_task_t *task)
{
    sim_require(task->is_pending, "a request is waited for that is not under way");
    while (task->work)
        run_oldest_task();
    if (task->copy.bytes)
        sim_land_copy(&task->copy);
    sim_now = sim_later(sim_now, task->done_at);
    task->is_pending = 0;
}

void pi_cl_team_fork(int cores, void (*entry)(void *), void *arg)
{
    sim_require(sim_running == SIM_CONTROLLER && cores > 0 && cores <= GAP9_CORES,
                "a team is forked by another core than the controller, or is too large");
    uint64_t start = sim_now + GAP9_FORK_CYCLES;
    uint64_t end = start;
    sim_running = SIM_WORKER;
    for (core_id = 0; core_id < (uint32_t)cores; core_id++) {
        sim_now = start;
        entry(arg);
        end = sim_later(end, sim_now);
    }
    sim_running = SIM_CONTROLLER;
    sim_now = end;
}

uint32_t pi_core_id(void)
{
    return core_id;
}
