/* ONNX files, with their external data. */
#include "fuzz.h"

static const char *run(onncc_bytes input)
{
    return fuzz_model("model.onnx", input);
}

const fuzz_target onnx_target = {"onnx", run, mutate_protobuf};
