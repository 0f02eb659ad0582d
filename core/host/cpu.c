#include "host/host.h"
#include "support/memory.h"
#include "support/text.h"

#define MEMORY(flash, flash_size, ram, ram_size)                                              \
    "-Wl,--defsym=__flash=" flash ",--defsym=__flash_size=" flash_size ",--defsym=__ram=" ram \
    ",--defsym=__ram_size=" ram_size ",--defsym=__stack_size=16K"

#define CORTEX_M(core, board, memory, nanoseconds_per_tick)                            \
    {                                                                                  \
        core, "arm-none-eabi-", "-mcpu=" core " -mthumb", "qemu-system-arm -M " board, \
            memory " -DNANOSECONDS_PER_TICK=" nanoseconds_per_tick,                    \
            "gcc-arm-none-eabi picolibc-arm-none-eabi qemu-system-arm"                 \
    }

static const host_cpu cpus[] = {
    CORTEX_M("cortex-m4", "mps2-an386", MEMORY("0", "4M", "0x21000000", "16M"), "40"),
    CORTEX_M("cortex-m7", "mps2-an500", MEMORY("0", "4M", "0x60000000", "16M"), "40"),
    CORTEX_M("cortex-m33", "mps2-an505", MEMORY("0x10000000", "4M", "0x80000000", "16M"), "50"),
    {"rv32imac", "riscv64-unknown-elf-", "-march=rv32imac -mabi=ilp32",
     "qemu-system-riscv32 -M virt -m 512M -bios none",
     MEMORY("0x80000000", "256M", "0x90000000", "128M"),
     "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc"},
};

const char *host_cpu_names(onncc_job *job)
{
    text names = {.job = job};
    text_add(&names, NATIVE_CPU);
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        text_add(&names, " %s", cpus[i].name);
    return names.chars;
}

const host_cpu *host_cpu_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        if (text_equal(cpus[i].name, name))
            return &cpus[i];
    return NULL;
}
