/* What lies around the kernels, in the array's cycles. The compiler estimates with these figures
 * and the simulator charges them. The first few, but for the rate of a stream, are guesses. */
#ifndef AIE_COSTS_H
#define AIE_COSTS_H

enum {
    AIE_STREAM_BYTES = 4,       /* in a cycle */
    AIE_STREAM_LATENCY = 300,   /* between the host's memory and a core */
    AIE_DRIVER_CYCLES = 200,    /* for the host to start a transfer, or to wait for one */
    AIE_JOB_CYCLES = 100,       /* for a core to decode a command and start its three loops */
    AIE_SYSTEM_BYTES = 2 * 1024 /* of each program: its start-up code and those loops */
};

/* The host's copies between a tensor and a tile, at one cycle for each instruction, as counted on
 * x86-64 at -O2. A plane is the runs along the last two axes. */
enum {
    AIE_PLANE_CYCLES = 250,
    AIE_RUN_CYCLES = 23,
    AIE_COPY_BYTES = 8, /* of a contiguous run, in a cycle */
    AIE_ELEMENT_CYCLES = 5,
    AIE_CONVERSION_CYCLES = 8,
    AIE_SLOT_CYCLES = 20
};

#endif
