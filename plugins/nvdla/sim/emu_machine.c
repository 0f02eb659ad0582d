/* NVIDIA's runtime: loads the file, and runs its tasks one after another. */
#include "emu_parts.h"

static bool load_tasks(emu_machine *m)
{
    const dla_loadable *all = &m->loadable;
    size_t count = 0;
    for (size_t i = 0; i < all->submit_count; i++)
        count += all->submits[i].task_count;
    if (count == 0)
        return EMU_FAIL(m, EMU_DAMAGED, "it submits no task");
    if (count > EMU_MAX_TASKS)
        return EMU_FAIL(m, EMU_TOO_LARGE, "it submits more than %d tasks", EMU_MAX_TASKS);
    if (!(m->tasks = emu_keep(m, count, sizeof *m->tasks)))
        return false;
    for (const dla_submit *submit = all->submits; submit < all->submits + all->submit_count;
         submit++)
        for (size_t i = 0; i < submit->task_count; i++) {
            emu_task *task = &m->tasks[m->task_count++];
            task->entry = &all->tasks[submit->tasks[i]];
            if (!emu_load_task(m, task))
                return false;
        }
    m->at_task = NULL;
    m->at_op = NULL;
    return true;
}

bool emu_load(emu_machine *m, const void *file, size_t bytes, const dla_config *config, bool is_dry)
{
    *m = (emu_machine){.config = config, .is_dry = is_dry};
    if (!emu_read_file(m, file, bytes) || !emu_list_memories(m) || !load_tasks(m) ||
        !emu_fill_memories(m))
        return false;
    size_t buffer = (size_t)config->banks * (size_t)(config->bank_entries * config->entry_bytes);
    return is_dry || ((m->buffered_data = emu_keep(m, buffer, 2)) &&
                      (m->buffered_weights = emu_keep(m, buffer, 1)));
}

bool emu_run_chain(emu_machine *m, const emu_op *first)
{
    static bool (*const engines[])(emu_machine *, const emu_op *, emu_values *) = {
        emu_run_bdma, emu_run_conv,  emu_run_sdp, emu_run_pdp,
        emu_run_cdp,  emu_run_rubik, emu_run_cpu};
    emu_totals *totals = &m->totals;
    emu_values values = {0};
    bool ok = true;
    for (const emu_op *op = first; ok && op; op = op->feeds) {
        m->at_op = op;
        ok = m->is_dry || engines[op->engine](m, op, &values);
        totals->layers[op->engine]++;
        totals->traffic_bytes += op->cost.traffic_bytes;
        totals->weight_bytes += op->cost.weight_bytes;
        *(op->engine == EMU_CPU ? &totals->cpu_cycles : &totals->cycles) += op->cycles;
    }
    free(values.numbers);
    return ok;
}

static bool run_cpu_task(emu_machine *m, const emu_task *task)
{
    for (int32_t i = 0; i < task->op_count; i++)
        if (!emu_run_chain(m, &task->ops[i]))
            return false;
    return true;
}

bool emu_execute(emu_machine *m, uint64_t seed)
{
    m->totals = (emu_totals){0};
    m->error = (emu_error){0};
    for (size_t i = 0; i < m->loadable.memory_count; i++)
        m->memories[i].has_spent_counts &= !m->memories[i].is_reloaded;
    for (emu_task *task = m->tasks; task < m->tasks + m->task_count; task++) {
        m->at_task = task;
        m->at_op = NULL;
        if (task->op_count > 0 &&
            !(task->is_for_cpu ? run_cpu_task(m, task) : emu_schedule(m, task, &seed)))
            return false;
    }
    return true;
}
