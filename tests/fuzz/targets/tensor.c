/* Tensors in files: .npy, and by their first bytes .dat and .pb too. */
#include <string.h>

#include "fuzz.h"
#include "import/data.h"

static void write_and_read_back(onncc_job *job, const tensor *original)
{
    onncc_bytes written = npy_bytes(job, original);
    if (!written.size)
        return;
    blob *file = blob_new(job, written.size);
    memcpy(file->data, written.data, written.size);
    tensor copy;
    require(npy_read(job, "copy", file, &copy) && onncc_type_equal(&copy.type, &original->type) &&
                memcmp(copy.data->data, original->data->data, copy.data->size) == 0,
            "a tensor that is written as .npy reads back the same");
}

static const char *run(onncc_bytes input)
{
    static const onncc_dtype wanted[] = {ONNCC_F32, ONNCC_F16, ONNCC_I8, ONNCC_I64, ONNCC_BOOL};
    onncc_job *job = fuzz_job_start("data", input);
    bool read = true;
    for (size_t i = 0; read && i < COUNT_OF(wanted); i++) {
        tensor result;
        read = data_read(job, "data", wanted[i], &result);
        require(!read || (type_is_valid(&result.type) &&
                          result.data->size >= onncc_type_bytes(&result.type)),
                "a tensor has the data that its type says");
        if (read)
            write_and_read_back(job, &result);
    }
    return fuzz_job_finish(job, read);
}

static size_t mutate(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    return (size && *data == 0x93 ? mutate_text : mutate_protobuf)(data, size, room, seed);
}

const fuzz_target tensor_target = {"tensor", run, mutate};
