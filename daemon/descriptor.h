/* Whole files behind descriptors. Nothing here uses or moves the position of one that it reads. */
#ifndef DAEMON_DESCRIPTOR_H
#define DAEMON_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An empty file in memory, or -1. */
int descriptor_new(void);
/* 0 on failure. */
uint64_t descriptor_size(int descriptor);
/* These return false with errno set. */
bool descriptor_read(int descriptor, void *bytes, size_t size, uint64_t offset);
bool descriptor_write(int descriptor, const void *bytes, size_t size);
bool descriptor_copy(int from, int to, uint64_t size);
/* Takes -1 too, and leaves errno alone. */
void descriptor_close(int descriptor);

#endif
