/* For a chip's own main program: runs the model once, and prints its cycles and the bytes of its
 * outputs. Each input is the bytes 0, 1, 2... times 151 modulo 251; put your own in fill_input. */
#include <stdio.h>

#include "harness.h"

enum { MAX_TENSORS = 32, STACK_BYTES = 16 * 1024 };

static void fill_input(unsigned char *input, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        input[i] = (unsigned char)(i * 151 % 251);
}

static void *aligned(void *(*allocate)(size_t), size_t bytes)
{
    size_t alignment = harness_subject.alignment;
    char *memory = allocate(bytes + alignment);
    if (!memory)
        printf("no room for %d bytes; compile with a smaller --budget\n", (int)bytes);
    return memory ? memory + -(uintptr_t)memory % alignment : NULL;
}

static void print_outputs(void *const *outputs)
{
    for (size_t i = 0; i < harness_subject.output_count; i++) {
        printf("output %d: ", (int)i);
        for (size_t k = 0; k < harness_subject.output_bytes[i]; k++)
            printf("%02x", ((const unsigned char *)outputs[i])[k]);
        printf("\n");
    }
}

int harness_run_once(void *(*allocate)(size_t bytes))
{
    const harness_model *model = &harness_subject;
    static void *tensors[MAX_TENSORS + 1]; /* and then the arena */
    size_t inputs = model->input_count;
    size_t count = inputs + model->output_count;
    for (size_t i = 0; i <= count; i++) {
        size_t bytes = i < inputs  ? model->input_bytes[i]
                       : i < count ? model->output_bytes[i - inputs]
                                   : model->arena_bytes;
        if (count > MAX_TENSORS || !(tensors[i] = aligned(allocate, bytes)))
            return 1;
        fill_input(tensors[i], i < inputs ? bytes : 0);
    }
    int status = model->start(tensors[count], 1);
    uint64_t start = model->cycles();
    status =
        status ? status : model->run((const void *const *)tensors, tensors + inputs, NULL, NULL);
    printf("status %d, %u cycles\n", status, (unsigned)(model->cycles() - start));
    if (status == 0)
        print_outputs(tensors + inputs);
    else
        printf("the model did not run; if this chip has less memory, compile with a smaller "
               "--budget\n");
    model->stop();
    return status;
}

int harness_on_large_stack(int (*function)(void))
{
#ifdef __riscv
    static char stack[STACK_BYTES] __attribute__((aligned(16)));
    register int status __asm__("a0");
    __asm__ volatile("mv s1, sp; mv sp, %1; jalr %2; mv sp, s1"
                     : "=&r"(status)
                     : "r"(stack + STACK_BYTES), "r"(function)
                     : "ra", "s1", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a1", "a2", "a3", "a4",
                       "a5", "a6", "a7", "memory");
    return status;
#else
    return function();
#endif
}
