/* From floats to quantised values in one pass, with no call to the C library. */
#include "integer.h"
#include "walk.h"

int k_round_to(const k_call *call)
{
    const k_requantise_params *params = call->params;
    const float *reals = call->inputs[0].data;
    const float scale = *(const float *)call->inputs[1].data;
    const int32_t zero = (int32_t)params->zero;
    const float min = (float)((int32_t)params->min - zero);
    const float max = (float)((int32_t)params->max - zero);
    const int gives_bytes = k_dtype_bytes(call->output.type->dtype) == 1;
    for (size_t i = 0, count = (size_t)k_elements(call->output.type); i < count; i++) {
        float steps = reals[i] / scale;
        /* NaN fails every comparison, and gives 0 as a cast of it does. */
        steps = steps > max ? max : steps >= min ? steps : steps < min ? min : (float)-zero;
        int32_t whole = (int32_t)steps;
        float twice_rest = 2 * (steps - (float)whole);
        whole += (twice_rest > 1 || (twice_rest == 1 && whole % 2)) -
                 (twice_rest < -1 || (twice_rest == -1 && whole % 2));
        if (gives_bytes)
            ((uint8_t *)call->output.data)[i] = (uint8_t)(whole + zero);
        else
            ((uint16_t *)call->output.data)[i] = (uint16_t)(whole + zero);
    }
    return K_OK;
}
