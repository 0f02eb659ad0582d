/* Runs the model once on the chip, and prints its cycles and the bytes of its outputs. Input `n`
 * starts as the bytes 0, 1, 2... times 151 modulo 251; replace fill_input with your own data. */
#include <stdio.h>

#include "harness.h"
#include "runtime/gap9.h"

enum { MAX_TENSORS = 32, STACK_BYTES = 16 * 1024 };

static void fill_input(unsigned char *input, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        input[i] = (unsigned char)(i * 151 % 251);
}

static void *allocate(size_t bytes)
{
    size_t alignment = harness_subject.alignment;
    char *memory = pi_l2_malloc((int)(bytes + alignment));
    if (!memory) {
        printf("L2 has no room for %d bytes; compile with a smaller --budget L2\n", (int)bytes);
        pmsis_exit(1);
    }
    return memory + -(uintptr_t)memory % alignment;
}

static int run_once(void)
{
    const harness_model *model = &harness_subject;
    static void *tensors[MAX_TENSORS];
    void **outputs = tensors + model->input_count;
    if (model->input_count + model->output_count > MAX_TENSORS)
        return 1;
    for (size_t i = 0; i < model->input_count; i++)
        fill_input(tensors[i] = allocate(model->input_bytes[i]), model->input_bytes[i]);
    for (size_t i = 0; i < model->output_count; i++)
        outputs[i] = allocate(model->output_bytes[i]);
    int status = model->start(allocate(model->arena_bytes), 1);
    pi_perf_conf(1 << PI_PERF_CYCLES);
    pi_perf_start();
    uint64_t start = gap9_cycles();
    status = status ? status : model->run((const void *const *)tensors, outputs, NULL, NULL);
    printf("status %d, %u cycles\n", status, (unsigned)(gap9_cycles() - start));
    if (status != 0)
        printf("the model did not run; if this chip has less L1 or L3, compile with a smaller "
               "--budget\n");
    for (size_t i = 0; status == 0 && i < model->output_count; i++) {
        printf("output %d: ", (int)i);
        for (size_t k = 0; k < model->output_bytes[i]; k++)
            printf("%02x", ((const unsigned char *)outputs[i])[k]);
        printf("\n");
    }
    model->stop();
    return status;
}

/* PulpOS fixes this core's stack at 2 KiB and does not notice an overflow. Host layers can need
 * more. */
int main(void)
{
#ifdef __PULPOS2__
    static char stack[STACK_BYTES] __attribute__((aligned(16)));
    register int status __asm__("a0");
    __asm__ volatile("mv s1, sp; mv sp, %1; jalr %2; mv sp, s1"
                     : "=&r"(status)
                     : "r"(stack + STACK_BYTES), "r"(run_once)
                     : "ra", "s1", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a1", "a2", "a3", "a4",
                       "a5", "a6", "a7", "memory");
    return status;
#else
    return run_once();
#endif
}
