/* Errors and allocation. */
#include <stdarg.h>
#include <stdio.h>

#include "emu_parts.h"

struct emu_block {
    struct emu_block *next;
    max_align_t bytes[];
};

static const struct {
    const char *name, *remedy;
} faults[] = {
    [EMU_DAMAGED] = {"damaged loadable", "copy the file again, or compile the network again"},
    [EMU_WRONG_CONFIG] = {"wrong configuration",
                          "name the configuration that the loadable was compiled for"},
    [EMU_TOO_LARGE] = {"too large", "split the network into smaller loadables"},
    [EMU_NOT_EMULATED] = {"not emulated", "compile the network without that feature"},
    [EMU_BAD_FIELD] = {"field violation",
                       "mend that field of the descriptor, or compile the network again"},
    [EMU_MISALIGNED] = {"alignment violation", "align the buffer and its strides"},
    [EMU_OUT_OF_BOUNDS] = {"out of bounds",
                           "enlarge the memory, or mend the cube's address, size and strides"},
    [EMU_BAD_BANKS] = {"bank violation",
                       "mend the op's banks and reuse flags, or split the convolution"},
    [EMU_HANG] = {"hang", "make each dependency count equal the links that point at its op, and "
                          "let no links form a circle"},
    [EMU_RACE] = {"race", "link the earlier op's completion to the later op, and count each link"},
    [EMU_NAN_PADDING] = {"NaN in padding", "zero the spare lanes of each pixel's last atom"},
};

void emu_report(emu_machine *m, emu_fault fault, const char *format, ...)
{
    emu_error *error = &m->error;
    if (error->fault != EMU_FINE)
        return;
    error->fault = fault;
    error->remedy = faults[fault].remedy;
    char task[32] = "", op[32] = "";
    if (m->at_task)
        snprintf(task, sizeof task, "task %td%s", m->at_task->entry - m->loadable.tasks,
                 m->at_op ? ", " : ": ");
    if (m->at_op)
        snprintf(op, sizeof op, "op %" PRId32 " (%s): ", m->at_op->index,
                 emu_engine_name(m->at_op->engine));
    int length =
        snprintf(error->cause, sizeof error->cause, "%s: %s%s", faults[fault].name, task, op);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->cause + length, sizeof error->cause - (size_t)length, format, arguments);
    va_end(arguments);
}

void *emu_allocate(emu_machine *m, size_t count, size_t size)
{
    void *bytes = calloc(count ? count : 1, size);
    if (!bytes)
        emu_report(m, EMU_TOO_LARGE, "this computer has no room for %zu times %zu more bytes",
                   count, size);
    return bytes;
}

void *emu_keep(emu_machine *m, size_t count, size_t size)
{
    struct emu_block *block =
        emu_allocate(m, count + (sizeof(struct emu_block) + size - 1) / size, size);
    if (!block)
        return NULL;
    block->next = m->blocks;
    m->blocks = block;
    return block->bytes;
}

void emu_unload(emu_machine *m)
{
    while (m->blocks) {
        struct emu_block *next = m->blocks->next;
        free(m->blocks);
        m->blocks = next;
    }
}
