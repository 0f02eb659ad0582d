/* Finding, listing and choosing devices. */
#include "parts.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#ifndef OPENCL_LIBRARY
#define OPENCL_LIBRARY "libOpenCL.so.1"
#endif
#define INSTALL_DRIVER \
    "install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 32, NAME_BYTES = 256 };

typedef struct {
    void *platform, *handle;
    uint64_t type;
} device;

typedef struct {
    device items[MAX_DEVICES];
    size_t count;
} device_list;

/* It stays open: drivers start threads that outlive their contexts. */
static int open_loader(opencl_state *s)
{
    void *library = dlopen(OPENCL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return opencl_fail(s, INSTALL_DRIVER, "no device: OpenCL is not installed: %s", dlerror());
#define CL_FUNCTION_ROW(result, name, parameters) {"cl" #name, offsetof(opencl_driver, name)},
    static const struct {
        const char *name;
        size_t field;
    } functions[] = {CL_FUNCTIONS(CL_FUNCTION_ROW)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return opencl_fail(s, "install OpenCL 1.2 or later",
                               "no device: " OPENCL_LIBRARY " lacks %s", functions[i].name);
        memcpy((char *)&s->cl + functions[i].field, &address, sizeof address);
    }
    return 0;
}

static int find_devices(opencl_state *s, device_list *found)
{
    void *platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    found->count = 0;
    if (open_loader(s) != 0)
        return OPENCL_FAILED;
    if (s->cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != 0)
        platform_count = 0;
    for (uint32_t p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        void *handles[MAX_DEVICES];
        uint32_t count = 0;
        if (s->cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, handles, &count) != 0)
            continue;
        for (uint32_t i = 0; i < count && found->count < MAX_DEVICES; i++) {
            device *d = &found->items[found->count++];
            *d = (device){platforms[p], handles[i], 0};
            s->cl.GetDeviceInfo(d->handle, CL_DEVICE_TYPE, sizeof d->type, &d->type, NULL);
        }
    }
    return found->count ? 0
                        : opencl_fail(s, INSTALL_DRIVER, "no device: no OpenCL driver offers one");
}

static const char *kind_of(const device *d)
{
    return d->type & CL_DEVICE_TYPE_GPU   ? "gpu"
           : d->type & CL_DEVICE_TYPE_CPU ? "cpu"
                                          : "accelerator";
}

static void describe(const opencl_state *s, const device *d, opencl_text *out)
{
    char name[NAME_BYTES] = "";
    char platform[NAME_BYTES] = "";
    char version[NAME_BYTES] = "";
    s->cl.GetDeviceInfo(d->handle, CL_DEVICE_NAME, NAME_BYTES - 1, name, NULL);
    s->cl.GetDeviceInfo(d->handle, CL_DRIVER_VERSION, NAME_BYTES - 1, version, NULL);
    s->cl.GetPlatformInfo(d->platform, CL_PLATFORM_NAME, NAME_BYTES - 1, platform, NULL);
    opencl_add(out, "%s (%s %s)", name, platform, version);
}

static void list(const opencl_state *s, const device_list *found, opencl_text *out)
{
    for (size_t i = 0; i < found->count; i++) {
        opencl_add(out, "%s%zu  %s  ", i ? "\n" : "", i, kind_of(&found->items[i]));
        describe(s, &found->items[i], out);
    }
}

int opencl_list_devices(char *text, size_t size)
{
    opencl_state s;
    device_list found;
    opencl_text out = {text, size, 0};
    opencl_open(&s);
    const int status = find_devices(&s, &found);
    if (status != 0)
        opencl_add(&out, "%s", s.problem);
    else
        list(&s, &found, &out);
    return status;
}

static int matches(const opencl_state *s, const device_list *found, size_t number, const char *wish)
{
    const device *d = &found->items[number];
    /* A longer number is part of a name. */
    if (strlen(wish) <= 2 && !wish[strspn(wish, "0123456789")])
        return strtoul(wish, NULL, 10) == number;
    if (!strcasecmp(wish, "gpu") || !strcasecmp(wish, "cpu") || !strcasecmp(wish, "accelerator"))
        return !strcasecmp(wish, kind_of(d));
    char name[3 * NAME_BYTES];
    describe(s, d, &(opencl_text){name, sizeof name, 0});
    for (const char *at = name; *at; at++)
        if (strncasecmp(at, wish, strlen(wish)) == 0)
            return 1;
    return 0;
}

/* Without a wish, the first GPU or else the first device. */
static const device *choose(opencl_state *s, const device_list *found, const char *wish)
{
    for (size_t i = 0; i < found->count; i++)
        if (matches(s, found, i, *wish ? wish : "gpu"))
            return &found->items[i];
    if (!*wish)
        return found->items;
    char names[sizeof s->problem];
    list(s, found, &(opencl_text){names, sizeof names, 0});
    opencl_fail(s, "set ONNCC_OPENCL_DEVICE to a number, a kind or part of a name from the list",
                "no OpenCL device matches \"%s\"; there are:\n%s", wish, names);
    return NULL;
}

static void read_properties(opencl_state *s, const device *d)
{
    char name[4 * NAME_BYTES] = "";
    uint64_t floats = 0;
    s->cl.GetPlatformInfo(d->platform, CL_PLATFORM_VERSION, NAME_BYTES - 1, name, NULL);
    describe(s, d, &(opencl_text){name, sizeof name, strlen(name)});
    s->identity = opencl_hash(OPENCL_FIRST_HASH, name, strlen(name));
    s->group_limit = 1;
    s->cl.GetDeviceInfo(d->handle, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof s->group_limit,
                        &s->group_limit, NULL);
    s->cl.GetDeviceInfo(d->handle, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    /* Quantising divides, and must round as the interpreter does. */
    s->options = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                     ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                     : "-cl-std=CL1.2 -w";
}

int opencl_open_device(opencl_state *s, const opencl_settings *settings)
{
    const char *tiles = settings->tiles;
    if (*tiles && strcasecmp(tiles, "cpu") != 0 && strcasecmp(tiles, "gpu") != 0)
        return opencl_fail(s, "set ONNCC_OPENCL_TILES to cpu or gpu, or leave it unset",
                           "there is no set of tiles named \"%s\"", tiles);
    device_list found = {.count = 0};
    const device *d = find_devices(s, &found) == 0 ? choose(s, &found, settings->device) : NULL;
    if (!d)
        return OPENCL_FAILED;
    s->device = d->handle;
    s->uses_gpu_tiles = strcasecmp(*tiles ? tiles : kind_of(d), "cpu") != 0;
    read_properties(s, d);
    int32_t status = 0;
    s->context = s->cl.CreateContext(NULL, 1, &s->device, NULL, NULL, &status);
    if (status == 0)
        s->queue = s->cl.CreateCommandQueue(s->context, s->device, 0, &status);
    return opencl_check(s, status, "opening the device");
}
