/* A .nvdla file, which is a FlatBuffer, as plain structs. An entry's id is its position. */
#ifndef NVDLA_DLA_LOADABLE_H
#define NVDLA_DLA_LOADABLE_H

#include <stddef.h>
#include <stdint.h>

#include "symbols.h"

enum { DLA_FOR_DATA, DLA_FOR_DEVICE, DLA_FOR_CPU }; /* interfaces */
enum { DLA_RAW, DLA_NETWORK, DLA_DEPENDENCY_GRAPH, DLA_OP_LIST, DLA_SURFACE_LIST, DLA_LUT_LIST };
enum { DLA_ALLOCATED = 1, DLA_FILLED = 2, DLA_INPUT = 4, DLA_OUTPUT = 8 };
enum { DLA_TENSOR_NHWC = 2, DLA_TENSOR_ATOMS = 3 };
enum { DLA_TENSOR_FP16 = 2, DLA_TENSOR_INT16, DLA_TENSOR_INT8, DLA_TENSOR_UINT8 };
enum { DLA_TENSOR_IMAGE = 0, DLA_TENSOR_FEATURE = 2 };

typedef struct {
    uint32_t interface;
    size_t address_count;
    const uint16_t *addresses;
} dla_task;

typedef struct {
    uint8_t domain; /* DLA_IN_DRAM or DLA_IN_SRAM */
    uint16_t flags, bind_id, tensor;
    uint32_t alignment;
    uint64_t size;
    size_t content_count;
    const char *const *contents; /* names of blobs */
    const uint64_t *offsets;
} dla_memory;

typedef struct {
    uint16_t memory;
    uint64_t offset, size;
} dla_address;

typedef struct {
    const char *name;
    uint32_t interface, role;
    uint8_t version[3];
    size_t size;
    const uint8_t *data;
} dla_blob;

typedef struct {
    const char *name;
    uint16_t memory;
    uint64_t size, offset;
    uint8_t format, type, category, pixel_format;
    int32_t batch, channels, height, width;
    uint32_t element_stride, line_stride, surface_stride;
} dla_tensor;

typedef struct {
    size_t task_count;
    const uint16_t *tasks;
} dla_submit;

typedef struct {
    size_t task_count, memory_count, address_count, blob_count, tensor_count, submit_count;
    const dla_task *tasks;
    const dla_memory *memories;
    const dla_address *addresses;
    const dla_blob *blobs;
    const dla_tensor *tensors;
    const dla_submit *submits;
} dla_loadable;

/* Returns the file's size, and writes the file too unless `file` is NULL. `file` starts zeroed. */
size_t dla_loadable_write(const dla_loadable *loadable, uint8_t *file);

#endif
