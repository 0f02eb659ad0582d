/* The part of PMSIS that the runtime uses, on a simulated GAP9.
 *
 * Memories have their sizes. A transfer's destination is spoiled when it starts, and its data lands
 * only at its wait; an NE16 job or a task of the cluster likewise runs when it is waited for.
 * Whatever the chip would get wrong silently ends the program with a message. Addresses are as wide
 * as this machine's. */
#ifndef GAP9_SIM_H
#define GAP9_SIM_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct pi_device {
    int is_open;
};

struct pi_cluster_conf {
    int id;
};

struct pi_cluster_task {
    void (*entry)(void *);
    void *arg;
    uint32_t stack_size, slave_stack_size;
};

typedef struct {
    uint8_t *further, *nearer;
    size_t bytes, stride, length;
    int is_inward;
} sim_copy;

/* A transfer with L3, or else a task of the cluster. */
typedef struct pi_task {
    sim_copy copy;
    const struct pi_cluster_task *work; /* until it has run */
    struct pi_task *next;
    uint64_t sent_at, done_at;
    int is_pending;
} pi_task_t;

pi_task_t *pi_task_block(pi_task_t *task);
void pi_task_wait_on(pi_task_t *task);

enum { PI_FREQ_DOMAIN_FC, PI_FREQ_DOMAIN_CL, PI_FREQ_DOMAIN_PERIPH };

void pi_open_from_conf(struct pi_device *device, void *conf);
int pi_freq_set(int domain, uint32_t hertz);
void *pi_l2_malloc(int bytes);
void pi_l2_free(void *chunk, int bytes);

/* The clock always runs. */
#define pi_perf_conf(events) ((void)0)
#define pi_perf_start() ((void)0)

void pi_cluster_conf_init(struct pi_cluster_conf *conf);
int pi_cluster_open(struct pi_device *device);
int pi_cluster_close(struct pi_device *device);
struct pi_cluster_task *pi_cluster_task(struct pi_cluster_task *task, void (*entry)(void *),
                                        void *arg);
int pi_cluster_send_task_to_cl_async(struct pi_device *device, struct pi_cluster_task *task,
                                     pi_task_t *done);
void pi_cl_team_fork(int cores, void (*entry)(void *), void *arg);
uint32_t pi_core_id(void);
void *pi_cl_l1_malloc(struct pi_device *device, uint32_t bytes);
void pi_cl_l1_free(struct pi_device *device, void *chunk, int bytes);

/* The cluster's DMA */

enum { PI_CL_DMA_DIR_LOC2EXT, PI_CL_DMA_DIR_EXT2LOC };

typedef struct {
    uintptr_t ext, loc;
    uint32_t id;
    uint16_t size;
    uint8_t dir, merge;
    uint32_t stride, length;
} pi_cl_dma_copy_t;

void pi_cl_dma_memcpy(pi_cl_dma_copy_t *copy);
void pi_cl_dma_memcpy_2d(pi_cl_dma_copy_t *copy);
void pi_cl_dma_wait(void *copy);

/* L3, and the file in flash that its weights come from */

struct pi_hyperram_conf {
    int id;
};

struct pi_hyperflash_conf {
    int id;
};

struct pi_readfs_conf {
    struct {
        struct pi_device *flash;
    } fs;
};

typedef struct pi_fs_file pi_fs_file_t;

void pi_hyperram_conf_init(struct pi_hyperram_conf *conf);
int pi_ram_open(struct pi_device *device);
void pi_ram_close(struct pi_device *device);
int pi_ram_alloc(struct pi_device *device, uint32_t *address, uint32_t bytes);
int pi_ram_free(struct pi_device *device, uint32_t address, uint32_t bytes);
void pi_ram_write(struct pi_device *device, uint32_t address, void *data, uint32_t bytes);
void pi_ram_copy_async(struct pi_device *device, uint32_t address, void *data, uint32_t bytes,
                       int is_inward, pi_task_t *task);
void pi_ram_copy_2d_async(struct pi_device *device, uint32_t address, void *data, uint32_t bytes,
                          uint32_t stride, uint32_t length, int is_inward, pi_task_t *task);
void pi_hyperflash_conf_init(struct pi_hyperflash_conf *conf);
int pi_flash_open(struct pi_device *device);
void pi_flash_close(struct pi_device *device);
void pi_readfs_conf_init(struct pi_readfs_conf *conf);
int pi_fs_mount(struct pi_device *device);
void pi_fs_unmount(struct pi_device *device);
pi_fs_file_t *pi_fs_open(struct pi_device *device, const char *name, int flags);
int pi_fs_seek(pi_fs_file_t *file, unsigned offset);
int pi_fs_read(pi_fs_file_t *file, void *data, uint32_t bytes);
void pi_fs_close(pi_fs_file_t *file);

/* The simulator's own */

/* Puts the weights in flash, and checks that the model's share of L2 exists. */
void sim_attach(const void *weights, size_t weight_bytes, size_t l2_bytes);
/* The clock of whichever core is running. */
extern uint64_t sim_now;
void sim_check_l1(const void *data, size_t bytes);
uint32_t sim_ne16_read(uint32_t offset);
void sim_ne16_write(uint32_t offset, uint32_t word);
extern uint32_t sim_hwpe_control;

static inline uint64_t gap9_cycles(void)
{
    return sim_now;
}

#define GAP9_SPEND(cycles) (sim_now += (uint64_t)(cycles))
#define GAP9_CHECK_L1(data, bytes) sim_check_l1(data, (size_t)(bytes))
#define NE16_READ sim_ne16_read
#define NE16_WRITE sim_ne16_write
#define CLUSTER_HWPE_CONTROL sim_hwpe_control

#endif
