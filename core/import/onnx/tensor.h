/* ONNX's tensors, in models and in .pb files. */
#ifndef CORE_IMPORT_ONNX_TENSOR_H
#define CORE_IMPORT_ONNX_TENSOR_H

#include "eval/tensor.h"
#include "schemas/onnx.pb-c.h"

/* `path` is the file that holds the message. Its raw data is freed, to keep the peak low. A tensor
 * of strings or complex numbers comes back as ONNCC_UNTYPED. False after reporting. */
bool onnx_tensor_read(onncc_job *job, Onnx__Tensor *proto, const char *path, tensor *result);
bool onnx_sparse_read(onncc_job *job, Onnx__SparseTensor *proto, const char *path, tensor *result);

onncc_bytes onnx_tensor_bytes(onncc_job *job, const tensor *source, const char *name);

#endif
