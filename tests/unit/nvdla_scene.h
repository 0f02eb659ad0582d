/* Small NVDLA loadables, built op by op. */
#ifndef TESTS_NVDLA_SCENE_H
#define TESTS_NVDLA_SCENE_H

#include "emu.h"

/* Memories, and the addresses of their first bytes. */
enum { NETWORK, OPS, SURFACES, GRAPH, LUTS, CONSTANTS, INPUT, OUTPUT, SCRATCH, MEMORIES };
enum { BUFFER_BYTES = 8192, MOST_OPS = 10000 };

typedef struct {
    const dla_config *config;
    int precision;
    bool is_legacy;
    const char *graph_name;
    dla_network network;
    dla_op ops[MOST_OPS];
    dla_surface surfaces[MOST_OPS];
    dla_dependencies graph[MOST_OPS];
    dla_lut lut;
    int last[DLA_ENGINES];
    /* With this, the one task is for the CPU. */
    const dla_cpu_op *cpu_op;
    dla_cpu_buffers cpu_buffers;
    int8_t constants[BUFFER_BYTES], input[BUFFER_BYTES];
    uint8_t *file;
    size_t file_bytes;
    emu_machine machine;
} nvdla_scene;

extern nvdla_scene scene;

void scene_start(const char *config, int precision);
/* A packed cube. */
dla_cube scene_cube(int memory, int offset, int channels, int height, int width);
dla_cube scene_fly(dla_cube cube);

/* These return the op's index. It comes after its engine's last op, once that is programmed. */
int scene_op(dla_engine engine);
int scene_copy(dla_cube source, dla_cube result);
/* Of a square kernel at stride 1 with weights at the constants' start. Its SDP op is the next. */
int scene_conv(dla_cube source, dla_cube result, int kernel);
/* Of a square window at the same stride. A source on the fly comes from the op before. */
int scene_pool(dla_cube source, dla_cube result, int mode);
void scene_link(int from, int to, int event);

void scene_write(void);
/* Loads the file as it is now, and runs it. */
bool scene_run_file(uint64_t seed);
/* These write, load and run. The first returns the output. */
const int8_t *scene_must_pass(void);
void scene_must_fail(emu_fault fault, const char *cause);

#endif
