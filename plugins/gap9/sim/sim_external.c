/* What lies outside the chip: the L3 RAM, which is one bus with one transfer at a time, and the
 * flash, whose one file is the weights. */
#include <stdlib.h>
#include <string.h>

#include "sim_parts.h"

/* No address is 0, and none is a pointer that this machine could read. */
enum { L3_BASE = 4096 };

struct pi_fs_file {
    const uint8_t *data;
    size_t bytes, position;
};

static pi_fs_file_t weights_file;
static uint8_t *l3;
static size_t l3_used;
static int l3_blocks;
static uint64_t bus_free_at;

void sim_attach(const void *weights, size_t weight_bytes, size_t l2_bytes)
{
    sim_require(l2_bytes <= GAP9_L2_BYTES, "the model does not fit L2");
    weights_file = (pi_fs_file_t){weights, weight_bytes, 0};
}

/* The RAM */

void pi_hyperram_conf_init(struct pi_hyperram_conf *conf)
{
    conf->id = 0;
}

int pi_ram_open(struct pi_device *device)
{
    device->is_open = 1;
    return 0;
}

void pi_ram_close(struct pi_device *device)
{
    device->is_open = 0;
}

int pi_ram_alloc(struct pi_device *device, uint32_t *address, uint32_t bytes)
{
    sim_require(device->is_open, "L3 is allocated before it is opened");
    uint8_t *grown = l3_used + bytes <= GAP9_L3_BYTES ? realloc(l3, l3_used + bytes) : NULL;
    if (!grown)
        return -1;
    l3 = grown;
    memset(l3 + l3_used, 0xa5, bytes);
    *address = (uint32_t)(L3_BASE + l3_used);
    l3_used += bytes;
    l3_blocks++;
    return 0;
}

/* The room comes back when the last block does. */
int pi_ram_free(struct pi_device *device, uint32_t address, uint32_t bytes)
{
    sim_require(device->is_open && address - L3_BASE + bytes <= l3_used,
                "L3 is not freed as it was allocated");
    if (--l3_blocks == 0) {
        free(l3);
        l3 = NULL;
        l3_used = 0;
    }
    return 0;
}

void pi_ram_copy_2d_async(struct pi_device *device, uint32_t address, void *data, uint32_t bytes,
                          uint32_t stride, uint32_t length, int is_inward, pi_task_t *task)
{
    sim_require(device->is_open && sim_running == SIM_FABRIC_CONTROLLER &&
                    !sim_touches_l1(data, bytes),
                "L3 is reached only from L2, by the fabric controller");
    sim_require(length && address >= L3_BASE &&
                    address - L3_BASE + (size_t)(bytes / length - 1) * stride + length <= l3_used,
                "a transfer leaves the L3 that was allocated");
    task->copy = (sim_copy){l3 + (address - L3_BASE), data, bytes, stride, length, is_inward};
    size_t rows = sim_start_copy(&task->copy);
    sim_now += GAP9_L3_LATENCY;
    bus_free_at = sim_later(bus_free_at, sim_now) + (uint64_t)gap9_l3_cycles(length, (double)rows);
    task->done_at = bus_free_at;
    task->is_pending = 1;
}

void pi_ram_copy_async(struct pi_device *device, uint32_t address, void *data, uint32_t bytes,
                       int is_inward, pi_task_t *task)
{
    pi_ram_copy_2d_async(device, address, data, bytes, 0, bytes, is_inward, task);
}

void pi_ram_write(struct pi_device *device, uint32_t address, void *data, uint32_t bytes)
{
    pi_task_t task = {.is_pending = 0};
    pi_ram_copy_async(device, address, data, bytes, 0, &task);
    pi_task_wait_on(&task);
}

/* The flash */

void pi_hyperflash_conf_init(struct pi_hyperflash_conf *conf)
{
    conf->id = 0;
}

int pi_flash_open(struct pi_device *device)
{
    return pi_ram_open(device);
}

void pi_flash_close(struct pi_device *device)
{
    device->is_open = 0;
}

void pi_readfs_conf_init(struct pi_readfs_conf *conf)
{
    conf->fs.flash = NULL;
}

int pi_fs_mount(struct pi_device *device)
{
    return pi_ram_open(device);
}

void pi_fs_unmount(struct pi_device *device)
{
    device->is_open = 0;
}

pi_fs_file_t *pi_fs_open(struct pi_device *device, const char *name, int flags)
{
    (void)name, (void)flags;
    weights_file.position = 0;
    return device->is_open ? &weights_file : NULL;
}

int pi_fs_seek(pi_fs_file_t *file, unsigned offset)
{
    file->position = offset;
    return offset > file->bytes;
}

int pi_fs_read(pi_fs_file_t *file, void *data, uint32_t bytes)
{
    size_t count = bytes < file->bytes - file->position ? bytes : file->bytes - file->position;
    memcpy(data, file->data + file->position, count);
    file->position += count;
    return (int)count;
}

void pi_fs_close(pi_fs_file_t *file)
{
    file->position = 0;
}
