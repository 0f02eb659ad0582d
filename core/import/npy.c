/* NumPy's .npy format, versions 1 to 3, in either byte order and either axis order. */
#include <stdlib.h>
#include <string.h>

#include "import/data.h"
#include "support/text.h"

#define MAGIC "\x93NUMPY"

static const struct {
    onncc_dtype dtype;
    const char *code;
} codes[] = {
    {ONNCC_F16, "f2"}, {ONNCC_F32, "f4"}, {ONNCC_F64, "f8"}, {ONNCC_I8, "i1"},
    {ONNCC_I16, "i2"}, {ONNCC_I32, "i4"}, {ONNCC_I64, "i8"}, {ONNCC_U8, "u1"},
    {ONNCC_U16, "u2"}, {ONNCC_U32, "u4"}, {ONNCC_U64, "u8"}, {ONNCC_BOOL, "b1"},
};

typedef struct {
    onncc_type type;
    bool big_endian, column_major;
    size_t data_offset;
} npy_header;

/* What follows "'key':" in the header's dictionary. */
static const char *entry(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_shape(const char *at, onncc_type *type)
{
    if (*at++ != '(')
        return false;
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        char *end = NULL;
        int64_t dim = strtoll(at, &end, 10);
        if (end == at || type->rank == ONNCC_MAX_RANK)
            return false;
        type->dims[type->rank++] = dim;
        at = end;
    }
    return type_is_valid(type);
}

static const char *parse_header(onncc_job *job, const blob *file, npy_header *header)
{
    const uint8_t *bytes = file->data;
    if (file->size < 12 || !text_starts_with(file->data, MAGIC))
        return "it is not a NumPy file";
    size_t start = bytes[6] == 1 ? 10 : 12;
    uint32_t length = 0;
    memcpy(&length, bytes + 8, start - 8);
    if (length > file->size - start)
        return "its header is cut short";
    const char *dictionary = text_copy(job, (const char *)bytes + start, length);
    const char *code = entry(dictionary, "descr");
    for (size_t i = 0; *code && i < COUNT_OF(codes); i++)
        if (text_starts_with(code + 1, codes[i].code) && strchr("'\"", code[3]))
            header->type.dtype = codes[i].dtype;
    if (!header->type.dtype)
        return "its elements are not floats, integers or bools";
    header->big_endian = *code == '>';
    header->column_major = text_starts_with(entry(dictionary, "fortran_order"), "True");
    header->data_offset = start + length;
    if (!parse_shape(entry(dictionary, "shape"), &header->type))
        return "its shape is unreadable or too large";
    return file->size - header->data_offset < onncc_type_bytes(&header->type)
               ? "it holds fewer elements than its shape needs"
               : NULL;
}

static void reverse_bytes(uint8_t *element, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        uint8_t kept = element[i];
        element[i] = element[size - 1 - i];
        element[size - 1 - i] = kept;
    }
}

bool npy_read(onncc_job *job, const char *path, const blob *file, tensor *result)
{
    npy_header header = {0};
    const char *wrong = parse_header(job, file, &header);
    if (wrong)
        return FAIL(job, with_remedy(job, FILE_DAMAGED, "save the array with numpy.save"), NULL,
                    "cannot read %s: %s", path, wrong);
    const onncc_type *type = &header.type;
    int64_t strides[ONNCC_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        strides[axis] = header.column_major ? type_product(type, 0, axis)
                                            : type_product(type, axis + 1, type->rank);
    *result = tensor_view(job, (char *)file->data + header.data_offset, type, strides);
    size_t size = dtype_bytes(type->dtype);
    for (size_t at = 0; header.big_endian && at < result->data->size; at += size)
        reverse_bytes((uint8_t *)result->data->data + at, size);
    return true;
}

onncc_bytes npy_bytes(onncc_job *job, const tensor *source)
{
    const char *code = NULL;
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        code = codes[i].dtype == source->type.dtype ? codes[i].code : code;
    if (!code)
        return (onncc_bytes){0};
    text out = {.job = job};
    text_add_bytes(&out, MAGIC "\1\0\0\0", 10);
    text_add(&out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
             code[1] == '1' ? '|' : '<', code);
    for (int axis = 0; axis < source->type.rank; axis++)
        text_add(&out, "%lld, ", (long long)source->type.dims[axis]);
    text_add(&out, "), }");
    text_add(&out, "%*s\n", (int)(63 - out.length % 64), "");
    uint16_t length = (uint16_t)(out.length - 10);
    memcpy(out.chars + 8, &length, sizeof length);
    text_add_bytes(&out, source->data->data, onncc_type_bytes(&source->type));
    return text_bytes(&out);
}
