/* What lies around the kernels, in the array's cycles. The compiler estimates with these figures
 * and the simulator charges them. All but the rate of a stream are guesses. */
#ifndef AIE_COSTS_H
#define AIE_COSTS_H

enum {
    AIE_STREAM_BYTES = 4,       /* in a cycle */
    AIE_STREAM_LATENCY = 300,   /* between the host's memory and a core */
    AIE_DRIVER_CYCLES = 200,    /* for the host to start a transfer, or to wait for one */
    AIE_JOB_CYCLES = 100,       /* for a core to decode a command and start its three loops */
    AIE_SYSTEM_BYTES = 2 * 1024 /* of each program: its start-up code and those loops */
};

/* The host's copies between a tensor and a tile. */
enum { AIE_RUN_CYCLES = 4, AIE_ELEMENT_CYCLES = 2, AIE_SLOT_CYCLES = 4, AIE_COPY_BYTES = 8 };

#endif
