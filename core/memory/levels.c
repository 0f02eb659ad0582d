/* Each near level takes the allocations that are used most for the room and the time that they
 * need, for as long as they fit. A private level takes those that name it, and the main level the
 * rest. */
#include <stdlib.h>

#include "memory/pack.h"
#include "memory/plan.h"

/* After this many attempts, each with a smaller share of it, a near level stays empty. */
enum { MAX_ATTEMPTS = 8 };

typedef VECTOR(allocation *) allocation_list;

static double heat(const allocation *a)
{
    return (double)a->traffic / ((double)a->size * (double)(a->life.end - a->life.start + 1) + 1);
}

static int hotter(const void *left, const void *right)
{
    const allocation *a = *(allocation *const *)left;
    const allocation *b = *(allocation *const *)right;
    return heat(a) != heat(b) ? (heat(a) < heat(b)) - (heat(a) > heat(b)) : (a > b) - (a < b);
}

/* Places them from `start` on: on a near level only if they fit. Returns their height. */
static size_t pack_level(onncc_job *job, const allocation_list *chosen, size_t level, size_t start,
                         size_t room)
{
    buffer *buffers = NEW_ARRAY(job, buffer, chosen->count);
    for (size_t i = 0; i < chosen->count; i++)
        buffers[i] = (buffer){chosen->items[i]->life, chosen->items[i]->size, 0};
    /* A near level can give up a buffer more cheaply than it can search for room. */
    bool is_optional = level && !job->memories->levels.items[level].is_private;
    size_t height =
        pack_buffers(job, buffers, chosen->count, is_optional || room == UNLIMITED ? 0 : room);
    for (size_t i = 0; (!is_optional || height <= room) && i < chosen->count; i++)
        chosen->items[i]->place = (placement){IN_ARENA, level, start + buffers[i].offset};
    return start + height;
}

static allocation_list choose_within(onncc_job *job, const allocation_list *by_heat, size_t room)
{
    size_t *loads = NEW_ARRAY(job, size_t, last_time(job) + 1);
    allocation_list chosen = {0};
    for (size_t i = 0; i < by_heat->count; i++) {
        allocation *a = by_heat->items[i];
        size_t time = a->life.start;
        while (!a->place.space && time <= a->life.end && loads[time] + a->size <= room)
            time++;
        if (time <= a->life.end)
            continue;
        for (time = a->life.start; time <= a->life.end; time++)
            loads[time] += a->size;
        PUSH(job, &chosen, a);
    }
    return chosen;
}

static size_t fill_near_level(onncc_job *job, const allocation_list *by_heat, size_t level)
{
    size_t capacity = job->memories->levels.items[level].capacity;
    for (size_t attempt = 0; capacity > 0 && attempt < MAX_ATTEMPTS; attempt++) {
        allocation_list chosen =
            choose_within(job, by_heat, capacity - capacity / MAX_ATTEMPTS * attempt);
        size_t height = pack_level(job, &chosen, level, 0, capacity);
        if (height <= capacity)
            return height;
    }
    return 0;
}

/* Gives a level the allocations that are bound to it, and have no place yet. */
static size_t fill_bound_level(onncc_job *job, memory_plan *plan, size_t level)
{
    allocation_list bound = {0};
    for (size_t i = 0; i < plan->allocations.count; i++)
        if (!plan->allocations.items[i].place.space && plan->allocations.items[i].level == level)
            PUSH(job, &bound, &plan->allocations.items[i]);
    if (level == 0)
        return pack_level(job, &bound, 0, 0, plan_arena_room(job, plan));
    size_t start = level == plan->far_weight_level
                       ? align_up(plan->far_weight_bytes, job->memories->alignment)
                       : 0;
    size_t capacity = job->memories->levels.items[level].capacity;
    return pack_level(job, &bound, level, start, capacity > start ? capacity - start : 0);
}

void place_allocations(onncc_job *job, memory_plan *plan)
{
    size_t level_count = job->memories->levels.count;
    plan->level_bytes = NEW_ARRAY(job, size_t, level_count);
    allocation_list by_heat = {0};
    for (size_t i = 0; i < plan->allocations.count; i++) {
        allocation *a = &plan->allocations.items[i];
        a->size = align_up(a->size, job->memories->alignment);
        if (a->level == 0)
            PUSH(job, &by_heat, a);
    }
    if (level_count > 1 && by_heat.count)
        qsort(by_heat.items, by_heat.count, sizeof(allocation *), hotter);
    for (size_t level = 1; level < level_count; level++) {
        if (job->memories->levels.items[level].is_private)
            plan->level_bytes[level] = fill_bound_level(job, plan, level);
        else
            plan->arena_bytes += plan->level_bytes[level] = fill_near_level(job, &by_heat, level);
    }
    plan->arena_bytes += plan->level_bytes[0] = fill_bound_level(job, plan, 0);
}
