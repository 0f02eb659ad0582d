/* The harness on an emulated board. It reaches the files that run-board links for it by
 * semihosting, counts instructions, and uses no floating point itself, so a model's own need for it
 * shows. */
#include <semihost.h>
#include <stdint.h>

#include "harness.h"

enum { READ_BINARY = 1, WRITE_BINARY = 5, STACK_PAINT = 0x5a };

/* NOLINTBEGIN(bugprone-reserved-identifier): picolibc's linker script defines these. */
extern char __heap_start[], __heap_end[], __stack[];
/* NOLINTEND(bugprone-reserved-identifier) */

/* Under -icount an instruction takes one nanosecond. */
#ifdef __riscv
static void start_counting(void)
{
}

static uint64_t instructions(void)
{
    for (uint32_t high, low, again;;) {
        __asm__ volatile(".insn i 0x73, 2, %0, x0, -1150\n" /* csrr minstreth */
                         ".insn i 0x73, 2, %1, x0, -1278\n" /* csrr minstret */
                         ".insn i 0x73, 2, %2, x0, -1150"
                         : "=r"(high), "=r"(low), "=r"(again));
        if (high == again)
            return (uint64_t)high << 32 | low;
    }
}
#else
#define SYSTICK ((volatile uint32_t *)0xe000e010)
enum { CONTROL, RELOAD, CURRENT, INTERRUPT_ON_CORE_CLOCK = 7 };
enum { TICK_BITS = 24, TICK_MASK = (1 << TICK_BITS) - 1 };

static volatile uint32_t wraps;

/* picolibc's vector table calls this each time that the timer has counted down to 0. */
void arm_systick_isr(void);
void arm_systick_isr(void)
{
    wraps++;
}

static void start_counting(void)
{
    SYSTICK[RELOAD] = TICK_MASK;
    SYSTICK[CURRENT] = 0;
    SYSTICK[CONTROL] = INTERRUPT_ON_CORE_CLOCK;
}

static uint64_t instructions(void)
{
    for (;;) {
        uint32_t high = wraps;
        uint32_t low = -SYSTICK[CURRENT] & TICK_MASK;
        if (high == wraps)
            return ((uint64_t)high << TICK_BITS | low) * NANOSECONDS_PER_TICK;
    }
}
#endif

/* Writes the text and the number, and returns where they end. */
static char *append(char *to, const char *text, uint64_t number)
{
    while (*text)
        *to++ = *text++;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        to++;
    for (char *digit = to++; *digit-- = (char)('0' + number % 10), number /= 10;)
        continue;
    *to = '\0';
    return to;
}

static void print(const char *text, uint64_t number)
{
    char line[80];
    append(line, text, number);
    sys_semihost_write0(line);
}

static void fail(const char *why)
{
    sys_semihost_write0(why);
    sys_semihost_exit_extended(1);
}

static uint64_t padded(size_t bytes)
{
    return (uint64_t)bytes + harness_subject.alignment;
}

/* For all that main allocates. */
static void require_room(const harness_model *model)
{
    uint64_t needed = padded((model->input_count + model->output_count) * sizeof(void *)) +
                      padded(model->layer_count * sizeof(uint64_t)) + padded(model->arena_bytes);
    for (size_t i = 0; i < model->input_count; i++)
        needed += padded(model->input_bytes[i]);
    for (size_t i = 0; i < model->output_count; i++)
        needed += padded(model->output_bytes[i]);
    size_t room = (uintptr_t)__heap_end - (uintptr_t)__heap_start;
    if (needed <= room)
        return;
    print("the arena, inputs and outputs need ", needed);
    print(" bytes of RAM, and the emulated board has ", room);
    sys_semihost_write0("\n");
    sys_semihost_exit_extended(HARNESS_NO_ROOM);
}

static void *allocate(char **heap, size_t bytes, int fill)
{
    *heap += -(uintptr_t)*heap % harness_subject.alignment;
    *heap += bytes;
    return __builtin_memset(*heap - bytes, fill, bytes);
}

/* A file that cannot be opened is one that was not asked for. */
static void transfer(const char *prefix, size_t number, void *data, size_t bytes, int mode)
{
    char path[64];
    __builtin_memcpy(append(path, prefix, number), ".raw", sizeof ".raw");
    int file = sys_semihost_open(path, mode);
    if (file < 0)
        return;
    if (mode == READ_BINARY
            ? sys_semihost_flen(file) != bytes || sys_semihost_read(file, data, bytes)
            : sys_semihost_write(file, data, bytes) != 0)
        fail(
            "harness: a file does not have the size in the model's header, or cannot be written\n");
    sys_semihost_close(file);
}

typedef struct {
    uint64_t mark;
    uint64_t *counts; /* by layer */
} meter;

static void end_layer(void *user, size_t layer, const void *data, size_t bytes)
{
    meter *m = user;
    m->counts[layer] = instructions() - m->mark;
    transfer("taps/layer_", layer, (void *)data, bytes, WRITE_BINARY);
    m->mark = instructions();
}

static void print_result(int status, const uint64_t *counts)
{
    uint64_t total = 0;
    print("{\"status\": ", (uint64_t)status);
    sys_semihost_write0(", \"layer_instructions\": [");
    for (size_t i = 0; i < harness_subject.layer_count; total += counts[i++])
        print(i ? ", " : "", counts[i]);
    print("], \"instructions\": ", total);
    const char *deepest = __heap_end;
    while (*deepest == STACK_PAINT)
        deepest++;
    print(", \"stack_bytes\": ", (uint64_t)(__stack - deepest));
    sys_semihost_write0("}\n");
}

int main(void)
{
    const harness_model *model = &harness_subject;
    require_room(model);
    char *heap = __heap_start;
    for (volatile char *unused = __heap_end; unused < (char *)__builtin_frame_address(0) - 256;
         unused++)
        *unused = STACK_PAINT;
    void **tensors =
        allocate(&heap, (model->input_count + model->output_count) * sizeof(void *), 0);
    void **outputs = tensors + model->input_count;
    for (size_t i = 0; i < model->input_count; i++) {
        tensors[i] = allocate(&heap, model->input_bytes[i], 0);
        transfer("in/input_", i, tensors[i], model->input_bytes[i], READ_BINARY);
    }
    for (size_t i = 0; i < model->output_count; i++)
        outputs[i] = allocate(&heap, model->output_bytes[i], 0xff);
    meter m = {0, allocate(&heap, model->layer_count * sizeof(uint64_t), 0)};
    if (model->start(allocate(&heap, model->arena_bytes, 0xff), 1) != 0)
        fail("harness: the model does not start\n");
    start_counting();
    m.mark = instructions();
    int status = model->run((const void *const *)tensors, outputs, end_layer, &m);
    for (size_t i = 0; !status && i < model->output_count; i++)
        transfer("out/output_", i, outputs[i], model->output_bytes[i], WRITE_BINARY);
    print_result(status, m.counts);
    return status != 0;
}
