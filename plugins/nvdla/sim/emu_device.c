/* A bundle's device, on the emulator. */
#include <stdio.h>
#include <stdlib.h>

#include "dla_device.h"
#include "emu.h"

struct dla_program {
    emu_machine machine;
    uint64_t submits;
};

static _Thread_local uint64_t clock_cycles;

static void complain(const emu_error *error)
{
    fprintf(stderr, "NVDLA emulator: %s\n  remedy: %s\n", error->cause, error->remedy);
}

dla_program *dla_device_load(const void *file, size_t bytes, const char *config)
{
    const dla_config *hardware = config ? dla_config_named(config) : NULL;
    dla_program *program = hardware ? calloc(1, sizeof *program) : NULL;
    if (!program) {
        complain(hardware ? &(emu_error){EMU_TOO_LARGE, "out of memory", "free some"}
                          : &(emu_error){EMU_WRONG_CONFIG, "unknown configuration",
                                         "name one of " DLA_CONFIG_NAMES});
        return NULL;
    }
    if (emu_load(&program->machine, file, bytes, hardware, false))
        return program;
    complain(&program->machine.error);
    dla_device_unload(program);
    return NULL;
}

void *dla_device_input(dla_program *program, size_t index)
{
    const emu_machine *m = &program->machine;
    return index < m->input_count ? m->inputs[index].memory->bytes : NULL;
}

const void *dla_device_output(dla_program *program, size_t index)
{
    const emu_machine *m = &program->machine;
    return index < m->output_count ? m->outputs[index].memory->bytes : NULL;
}

int dla_device_submit(dla_program *program)
{
    emu_machine *m = &program->machine;
    bool ok = emu_execute(m, program->submits++);
    clock_cycles += m->totals.cycles + m->totals.cpu_cycles;
    if (!ok)
        complain(&m->error);
    return !ok;
}

void dla_device_unload(dla_program *program)
{
    if (program)
        emu_unload(&program->machine);
    free(program);
}

uint64_t dla_device_cycles(void)
{
    return clock_cycles;
}

void dla_device_host_work(uint64_t cycles)
{
    clock_cycles += cycles;
}
