#include "import/onnx/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "eval/limits.h"
#include "support/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw tensor data is read as it lies");

enum { LOCATION_EXTERNAL = 1 };

typedef struct {
    onncc_job *job;
    Onnx__Tensor *proto;
    const char *path, *name;
    onncc_type type;
    size_t stored_bytes; /* with narrow types packed */
} reader;

static size_t packed_bytes(const onncc_type *type)
{
    return ((size_t)onncc_type_elements(type) * (size_t)dtype_bits(type->dtype) + 7) / 8;
}

static blob *wrong_size(const reader *r, size_t found, const char *unit)
{
    return FAIL_NULL(r->job, FILE_DAMAGED, NULL, "%s: the tensor \"%s\" is %s but holds %zu %s",
                     r->path, r->name, type_text(r->job, &r->type), found, unit);
}

static const char *external_entry(const reader *r, const char *key)
{
    for (size_t i = 0; i < r->proto->n_external_data; i++)
        if (text_equal(r->proto->external_data[i]->key, key))
            return r->proto->external_data[i]->value;
    return NULL;
}

static blob *read_external(const reader *r)
{
    const char *location = external_entry(r, "location");
    const char *offset_text = external_entry(r, "offset");
    const char *length_text = external_entry(r, "length");
    int64_t offset = 0;
    int64_t length = 0;
    if ((offset_text && (!text_to_int(offset_text, &offset) || offset < 0)) ||
        (length_text && (!text_to_int(length_text, &length) || length < 0)))
        return FAIL_NULL(r->job, FILE_DAMAGED, NULL,
                         "%s: the offset or length of the tensor \"%s\" is not a byte count",
                         r->path, r->name);
    if (length && (size_t)length != r->stored_bytes)
        return wrong_size(r, (size_t)length, "bytes");
    const char *path = file_beside(r->job, r->path, location ? location : "");
    return path ? file_read_range(r->job, path, offset, r->stored_bytes) : NULL;
}

static blob *read_raw(const reader *r)
{
    ProtobufCBinaryData *raw = &r->proto->raw_data;
    if (raw->len != r->stored_bytes)
        return wrong_size(r, raw->len, "bytes");
    blob *data = blob_new(r->job, raw->len);
    memcpy(data->data, raw->data, raw->len);
    free(raw->data);
    *raw = (ProtobufCBinaryData){0};
    return data;
}

/* The typed lists may be wider than the element, whose bits are then the low ones. */
static blob *read_list(const reader *r)
{
    const Onnx__Tensor *proto = r->proto;
    onncc_dtype dtype = r->type.dtype;
    struct {
        const void *items;
        size_t count, size;
    } list = {proto->int32_data, proto->n_int32_data, 4};
    if (dtype == ONNCC_F32)
        list.items = proto->float_data, list.count = proto->n_float_data;
    else if (dtype == ONNCC_F64)
        list.items = proto->double_data, list.count = proto->n_double_data, list.size = 8;
    else if (dtype == ONNCC_I64)
        list.items = proto->int64_data, list.count = proto->n_int64_data, list.size = 8;
    else if (dtype == ONNCC_U32 || dtype == ONNCC_U64)
        list.items = proto->uint64_data, list.count = proto->n_uint64_data, list.size = 8;
    size_t size = dtype_bytes(dtype);
    if (list.count != r->stored_bytes / size)
        return wrong_size(r, list.count, "values");
    blob *data = blob_new(r->job, r->stored_bytes);
    for (size_t i = 0; i < list.count; i++)
        memcpy((char *)data->data + i * size, (const char *)list.items + i * list.size, size);
    return data;
}

static blob *unpack_narrow(onncc_job *job, const onncc_type *type, blob *packed)
{
    size_t bits = (size_t)dtype_bits(type->dtype);
    unsigned sign = type->dtype == ONNCC_I4 || type->dtype == ONNCC_I2 ? 1U << (bits - 1) : 0;
    blob *data = blob_new(job, onncc_type_bytes(type));
    for (size_t i = 0; i < data->size; i++) {
        unsigned code = ((const uint8_t *)packed->data)[i * bits / 8] >> (i * bits % 8);
        ((uint8_t *)data->data)[i] = (uint8_t)(((code & ((1U << bits) - 1)) ^ sign) - sign);
    }
    blob_release(job, packed);
    return data;
}

static bool read_type(const reader *r, onncc_ints dims, onncc_type *type)
{
    if (dims.count > ONNCC_MAX_RANK)
        return FAIL(r->job, MODEL_LIMIT, NULL, "the tensor \"%s\" has %zu dimensions, more than %d",
                    r->name, dims.count, ONNCC_MAX_RANK);
    *type = type_of((onncc_dtype)r->proto->data_type, dims);
    return type_is_valid(type) ||
           FAIL(r->job, MODEL_LIMIT, NULL,
                "the shape %s of the tensor \"%s\" is negative or past 2^34 elements",
                ints_text(r->job, dims), r->name);
}

bool onnx_tensor_read(onncc_job *job, Onnx__Tensor *proto, const char *path, tensor *result)
{
    reader r = {.job = job, .proto = proto, .path = path, .name = proto->name ? proto->name : ""};
    if (!dtype_name((onncc_dtype)proto->data_type)) {
        *result = (tensor){.data = blob_new(job, 0)};
        return true;
    }
    if (!read_type(&r, (onncc_ints){proto->n_dims, proto->dims}, &r.type))
        return false;
    r.stored_bytes = packed_bytes(&r.type);
    blob *data = proto->data_location == LOCATION_EXTERNAL ? read_external(&r)
                 : proto->raw_data.len                     ? read_raw(&r)
                                                           : read_list(&r);
    if (data && dtype_bits(r.type.dtype) < 8)
        data = unpack_narrow(job, &r.type, data);
    *result = (tensor){r.type, data};
    return data != NULL;
}

/* An entry's place is one flat index or one index for each axis. Returns -1 if it is outside. */
static int64_t sparse_offset(const tensor *indices, const onncc_type *dense, int64_t entry)
{
    const int64_t *items = indices->data->data;
    if (indices->type.rank == 1)
        return items[entry] < onncc_type_elements(dense) ? items[entry] : -1;
    int64_t offset = 0;
    for (int axis = 0; axis < dense->rank; axis++) {
        int64_t index = items[entry * dense->rank + axis];
        if (index < 0 || index >= dense->dims[axis])
            return -1;
        offset = offset * dense->dims[axis] + index;
    }
    return offset;
}

bool onnx_sparse_read(onncc_job *job, Onnx__SparseTensor *proto, const char *path, tensor *result)
{
    tensor values;
    tensor indices;
    if (!proto->values || !proto->indices)
        return FAIL(job, FILE_DAMAGED, NULL, "%s: a sparse tensor has no values or indices", path);
    reader r = {.job = job, .proto = proto->values, .name = "sparse"};
    if (!onnx_tensor_read(job, proto->values, path, &values) ||
        !onnx_tensor_read(job, proto->indices, path, &indices) ||
        !read_type(&r, (onncc_ints){proto->n_dims, proto->dims}, &result->type))
        return false;
    size_t *expanded = &job->module->expanded_bytes;
    *expanded += onncc_type_bytes(&result->type);
    if (*expanded > 2 * MAX_EXPANDED_BYTES)
        return FAIL(job, MODEL_LIMIT, NULL,
                    "with one of type %s, the sparse tensors are past 2 GiB when dense",
                    type_text(job, &result->type));
    int64_t count = onncc_type_elements(&values.type);
    int64_t width = indices.type.rank == 1 ? 1 : result->type.rank;
    bool valid =
        indices.type.dtype == ONNCC_I64 && onncc_type_elements(&indices.type) == count * width;
    size_t size = dtype_bytes(values.type.dtype);
    result->data = blob_new(job, onncc_type_bytes(&result->type));
    for (int64_t i = 0; valid && i < count; i++) {
        int64_t offset = sparse_offset(&indices, &result->type, i);
        valid = offset >= 0;
        if (valid)
            memcpy((char *)result->data->data + (size_t)offset * size,
                   (char *)values.data->data + (size_t)i * size, size);
    }
    return valid || FAIL(job, FILE_DAMAGED, NULL, "%s: a sparse tensor has bad indices", path);
}

onncc_bytes onnx_tensor_bytes(onncc_job *job, const tensor *source, const char *name)
{
    onncc_type type = source->type;
    size_t bits = (size_t)dtype_bits(type.dtype);
    uint8_t *raw = source->data->data;
    if (bits < 8) {
        uint8_t *packed = onncc_alloc(job, packed_bytes(&type), 1);
        for (size_t i = 0; i < onncc_type_bytes(&type); i++)
            packed[i * bits / 8] |= (uint8_t)((raw[i] & ((1U << bits) - 1)) << (i * bits % 8));
        raw = packed;
    }
    Onnx__Tensor proto = ONNX__TENSOR__INIT;
    proto.name = (char *)name;
    proto.n_dims = (size_t)type.rank;
    proto.dims = type.dims;
    proto.has_data_type = proto.has_raw_data = true;
    proto.data_type = (int32_t)type.dtype;
    proto.raw_data = (ProtobufCBinaryData){packed_bytes(&type), raw};
    uint8_t *bytes = onncc_alloc(job, onnx__tensor__get_packed_size(&proto), 1);
    return (onncc_bytes){bytes, onnx__tensor__pack(&proto, bytes)};
}
