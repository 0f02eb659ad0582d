/* Tensors in files: ONNX's .pb and NumPy's .npy. */
#ifndef CORE_IMPORT_DATA_H
#define CORE_IMPORT_DATA_H

#include "eval/tensor.h"

/* False after reporting. */
bool data_read(onncc_job *job, const char *path, tensor *result);

/* The file in `folder` for the input or output (`role`) with this name and position, or NULL. */
const char *data_find(onncc_job *job, const char *folder, const char *role, const char *name,
                      size_t number);

/* NAME.npy, with the characters that cannot stand in a file's name replaced. */
const char *data_npy_name(onncc_job *job, const char *name);

/* These two are in npy.c. NumPy has no type for some of ours: then the bytes are empty. */
bool npy_read(onncc_job *job, const char *path, const blob *file, tensor *result);
onncc_bytes npy_bytes(onncc_job *job, const tensor *source);

#endif
