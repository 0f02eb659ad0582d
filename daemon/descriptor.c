#include "daemon/descriptor.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int descriptor_new(void)
{
    return memfd_create("onncc", MFD_CLOEXEC);
}

uint64_t descriptor_size(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool descriptor_read(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        errno = got == 0 ? ENODATA : errno;
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool descriptor_write(int descriptor, const void *bytes, size_t size)
{
    for (const char *at = bytes, *end = at + size; at < end;) {
        ssize_t written = write(descriptor, at, (size_t)(end - at));
        if (written < 0 && errno != EINTR)
            return false;
        at += written > 0 ? written : 0;
    }
    return true;
}

bool descriptor_copy(int from, int to, uint64_t size)
{
    char block[1 << 16];
    for (uint64_t done = 0; done < size; done += sizeof block) {
        size_t count = size - done < sizeof block ? (size_t)(size - done) : sizeof block;
        if (!descriptor_read(from, block, count, done) || !descriptor_write(to, block, count))
            return false;
    }
    return true;
}

void descriptor_close(int descriptor)
{
    int before = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = before;
}
