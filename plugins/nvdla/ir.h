/* Short ways to build the core's operators. Each passes a NULL value through. */
#ifndef NVDLA_IR_H
#define NVDLA_IR_H

#include "layer.h"

static inline const char *dtype_word(onncc_dtype dtype)
{
    static const char *const words[] = {
        [ONNCC_F32] = "f32", [ONNCC_U8] = "u8",   [ONNCC_I8] = "i8",  [ONNCC_U16] = "u16",
        [ONNCC_I32] = "i32", [ONNCC_I64] = "i64", [ONNCC_F16] = "f16"};
    return words[dtype];
}

static inline value *cast_to(builder *b, value *x, onncc_dtype to)
{
    return onncc_build(b, "cast", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", dtype_word(to))));
}

static inline value *constant_from(builder *b, onncc_type type, const void *elements)
{
    void *data = NULL;
    value *made = onncc_build_constant(b, &type, &data);
    if (made)
        memcpy(data, elements, onncc_type_bytes(&type));
    return made;
}

static inline value *number(builder *b, onncc_dtype dtype, double real)
{
    return cast_to(b, constant_from(b, (onncc_type){ONNCC_F64}, &real), dtype);
}

static inline value *reshape_to(builder *b, value *x, extent e)
{
    return onncc_build_reshape(b, x, ONNCC_INTS(e.batch, e.channels, e.height, e.width));
}

static inline value *reshape_like(builder *b, value *x, const onncc_type *type)
{
    return onncc_build_reshape(b, x, shape_of(type));
}

static inline value *spread_to(builder *b, value *x, extent e)
{
    return build_broadcast(b, x, ONNCC_INTS(e.batch, e.channels, e.height, e.width));
}

#endif
