/* What every core runs around its kernels: one job, as aie_command in runtime/aie_layer.h states
 * it.
 */
#ifndef AIE_CORE_H
#define AIE_CORE_H

#include <adf.h>

namespace
{

struct command {
    int kernel, shift, input_bytes, weight_bytes[2], result_bytes;
};

inline void receive(input_stream<int32> *in, int8 *buffer, int bytes)
{
    v4int32 *to = (v4int32 *)buffer;
    for (int i = 0; i < bytes / 16; i++)
        chess_prepare_for_pipelining to[i] = readincr_v4(in);
}

inline command receive_job(input_stream<int32> *in, int8 *input, int8 *weights, int8 *more_weights)
{
    command c;
    c.kernel = readincr(in);
    c.shift = readincr(in);
    c.input_bytes = readincr(in);
    c.weight_bytes[0] = readincr(in);
    c.weight_bytes[1] = readincr(in);
    c.result_bytes = readincr(in);
    readincr(in);
    readincr(in);
    receive(in, input, c.input_bytes);
    receive(in, weights, c.weight_bytes[0]);
    receive(in, more_weights, c.weight_bytes[1]);
    return c;
}

inline void send(output_stream<int32> *out, const int8 *buffer, int bytes)
{
    const v4int32 *from = (const v4int32 *)buffer;
    for (int i = 0; i < bytes / 16; i++)
        chess_prepare_for_pipelining writeincr_v4(out, from[i]);
}

} // namespace

#endif
