/* The part of the SDK and of dory-hal that the runtime uses, on a simulated DIANA.
 *
 * The drivers write instructions and registers, and the cores know nothing else. A job runs only
 * when its core's status is read. Whatever the chip would get wrong silently ends the program with
 * a message. Addresses in L2 are as wide as this machine's. */
#ifndef DIANA_SIM_H
#define DIANA_SIM_H

#include <stddef.h>
#include <stdint.h>

extern uint64_t sim_now;
extern uint8_t sim_l1[];

/* The noise is a standard deviation, in hundredths of a step of the analog core's results. */
void sim_attach(size_t l2_bytes, int noise_percent, uint64_t seed);
/* Fills L1 with rubbish, and forbids all but its first bytes. */
void sim_plan(size_t l1_bytes);

#define DIANA_SPEND(cycles) (sim_now += (cycles))
#define DIANA_PLAN sim_plan
#define DIANA_L1 sim_l1

/* The SDK */

typedef enum { SIM_DIGITAL, SIM_ANALOG } sim_core;

/* X(name, core, offset) */
#define SIM_REGISTERS(X)                    \
    X(hwme_wt_conv_addr_set, DIGITAL, 0x40) \
    X(hwme_wt_conv_n_set, DIGITAL, 0x44)    \
    X(hwme_wt_fc_addr_set, DIGITAL, 0x48)   \
    X(hwme_wt_fc_n_set, DIGITAL, 0x4c)      \
    X(hwme_im_addr_set, DIGITAL, 0x50)      \
    X(hwme_im_n_set, DIGITAL, 0x54)         \
    X(hwme_conf_addr_set, DIGITAL, 0x60)    \
    X(hwme_conf_n_set, DIGITAL, 0x64)       \
    X(hwme_memcpy_op, DIGITAL, 0xa0)        \
    X(hwme_memcpy_addr_set, DIGITAL, 0xa4)  \
    X(hwme_memcpy_n_set, DIGITAL, 0xa8)     \
    X(hwme_l1addr_set, DIGITAL, 0xac)       \
    X(hwme_ana_wt_addr_set, ANALOG, 0x40)   \
    X(hwme_ana_simd_addr_set, ANALOG, 0x44) \
    X(hwme_ana_im_addr_set, ANALOG, 0x48)   \
    X(hwme_ana_im_n_set, ANALOG, 0x4c)      \
    X(hwme_ana_act_n_set, ANALOG, 0x54)     \
    X(hwme_ana_conf_addr_set, ANALOG, 0x58) \
    X(hwme_ana_conf_n_set, ANALOG, 0x5c)    \
    X(hwme_ana_nb_tile_set, ANALOG, 0x68)   \
    X(hwme_ana_memcpy_op, ANALOG, 0x6c)

void sim_write(sim_core core, unsigned offset, uintptr_t value);
void sim_trigger(sim_core core);
unsigned sim_status(sim_core core);
void sim_enable(int is_on);

#define SIM_SETTER(name, core, offset)          \
    enum { name##_offset = (offset) };          \
    static inline void name(uintptr_t value)    \
    {                                           \
        sim_write(SIM_##core, (offset), value); \
    }
SIM_REGISTERS(SIM_SETTER)

#define hwme_trigger_job() sim_trigger(SIM_DIGITAL)
#define hwme_ana_trigger_job() sim_trigger(SIM_ANALOG)
#define plp_hwme_enable() sim_enable(1)
#define plp_hwme_disable() sim_enable(0)
#define rt_perf_read(event) sim_now

/* dory-hal */

typedef struct {
    uint32_t c, k, cx, cy, fx, fy, ox, oy;
    uint32_t activation_function, output_shift, padding, dilation, stride, ox_unroll;
} Layer_parameters;

typedef union {
    uint16_t skips, halves[32];
} Instruction_memory_object_analog;

extern uint32_t configuration_register[16];
extern Instruction_memory_object_analog instruction_memory_compiled_analog[2];

typedef int32_t sim_driver(const void *input_l2, const void *input, const void *weights_l2,
                           const void *weights, void *output, Layer_parameters *layer);
sim_driver digital_conv_2d, digital_depthwise_conv_2d, digital_fully_connected, element_wise_sum;

void analog_encoder_instruction_memory(uint32_t input, uint32_t weights, uint32_t output,
                                       Layer_parameters *layer);
void global_sync_digital(void);
void global_sync_analog(void);
void boot_diana(void);

#endif
