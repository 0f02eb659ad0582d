/* Matrix products and convolutions of integers of any widths. Sums are unsigned, so they wrap. */
#include "integer.h"
#include "product.h"

#define CENTRED(number) ((uint32_t)(number)-zero)

static void add_row_32(const k_row_step *step)
{
    const uint32_t zero = (uint32_t)step->row_zero;
    uint32_t multiple =
        (uint32_t)k_get_integer(step->factors, step->factor) - (uint32_t)step->factor_zero;
    /* clang-format off */
    switch (step->rows->type->dtype) {
    case K_I2: case K_I4: case K_I8: K_ADD_ROW(uint32_t, int8_t, multiple, CENTRED); break;
    case K_I16: K_ADD_ROW(uint32_t, int16_t, multiple, CENTRED); break;
    case K_U16: K_ADD_ROW(uint32_t, uint16_t, multiple, CENTRED); break;
    case K_I32: case K_U32: K_ADD_ROW(uint32_t, uint32_t, multiple, CENTRED); break;
    default: K_ADD_ROW(uint32_t, uint8_t, multiple, CENTRED);
    }
    /* clang-format on */
}

static void add_row_64(const k_row_step *step)
{
    uint64_t *to = step->to;
    uint64_t factor =
        (uint64_t)k_get_integer(step->factors, step->factor) - (uint64_t)step->factor_zero;
    for (int64_t i = 0; i < step->count; i++)
        to[i * step->to_stride] +=
            factor * ((uint64_t)k_get_integer(step->rows, step->from + i * step->from_stride) -
                      (uint64_t)step->row_zero);
}

int k_integer_matmul(const k_call *call)
{
    k_multiply(call, call->output.type->dtype == K_I32 ? add_row_32 : add_row_64);
    return K_OK;
}

int k_integer_conv(const k_call *call)
{
    k_convolve(call, call->output.type->dtype == K_I32 ? add_row_32 : add_row_64);
    return K_OK;
}
