#include "import/data.h"

#include <string.h>

#include "import/onnx/tensor.h"
#include "import/wire.h"
#include "support/text.h"

static bool pb_read(onncc_job *job, const char *path, const blob *file, tensor *result)
{
    Onnx__Tensor *proto = wire_unpack(job, &onnx__tensor__descriptor, file, path);
    if (!proto)
        return false;
    bool read = onnx_tensor_read(job, proto, path, result);
    onnx__tensor__free_unpacked(proto, NULL);
    return read && (result->type.dtype ||
                    FAIL(job, DATA_MISMATCH, NULL, "%s does not hold a tensor of numbers", path));
}

bool data_read(onncc_job *job, const char *path, tensor *result)
{
    blob *file = file_read_whole(job, path);
    if (!file)
        return false;
    bool read = text_ends_with(path, ".npy") || text_starts_with(file->data, "\x93NUMPY")
                    ? npy_read(job, path, file, result)
                    : pb_read(job, path, file, result);
    blob_release(job, file);
    return read;
}

const char *data_npy_name(onncc_job *job, const char *name)
{
    char *file = onncc_format(job, "%.200s.npy", name);
    for (char *c = file; *c; c++)
        if (*c == '/' || (unsigned char)*c < ' ')
            *c = '_';
    return file;
}

const char *data_find(onncc_job *job, const char *folder, const char *role, const char *name,
                      size_t number)
{
    const char *const candidates[] = {
        onncc_format(job, "%s_%zu.pb", role, number),
        data_npy_name(job, name),
        file_name_is_plain(name) ? onncc_format(job, "%s.npy", name) : NULL,
        onncc_format(job, "%s_%zu.npy", role, number),
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const char *path = candidates[i] ? onncc_format(job, "%s/%s", folder, candidates[i]) : NULL;
        if (path && file_exists(job, path))
            return path;
    }
    return NULL;
}
