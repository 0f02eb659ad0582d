#include "eval/tensor.h"

#include <math.h>

double tensor_real(const tensor *x, int64_t index)
{
    k_type type = {.dtype = (k_dtype)x->type.dtype};
    return k_get_real(&(k_tensor){x->data->data, &type}, index);
}

void tensor_set_real(const tensor *x, int64_t index, double real)
{
    k_type type = {.dtype = (k_dtype)x->type.dtype};
    k_set_real(&(k_tensor){x->data->data, &type}, index, real);
}

int64_t tensor_row_length(const tensor *x)
{
    int64_t length = 1;
    for (int axis = 0; axis < x->type.rank; axis++)
        length = x->type.dims[axis] > 1 ? x->type.dims[axis] : length;
    return length;
}

int64_t tensor_largest(const tensor *x, int64_t start, int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (tensor_real(x, start + i) > tensor_real(x, start + best))
            best = i;
    return best;
}

tensor tensor_view(onncc_job *job, const void *data, const onncc_type *type, const int64_t *strides)
{
    tensor result = {*type, blob_new(job, onncc_type_bytes(type))};
    k_view_params params = {0};
    for (int axis = 0; axis < type->rank; axis++)
        params.strides[axis] = strides[axis];
    k_type shape = type_for_kernel(type);
    k_view(&(k_call){
        K_NONE, &params, 1, &(k_tensor){(void *)data, &shape}, {result.data->data, &shape}, NULL});
    return result;
}

tensor tensor_converted(onncc_job *job, const tensor *x, const encoding *meaning, onncc_dtype to)
{
    onncc_type type = type_of(to, type_shape(&x->type));
    tensor result = {type, blob_new(job, onncc_type_bytes(&type))};
    float scale = (float)meaning->scale;
    float zero = (float)meaning->zero;
    for (int64_t i = 0; i < onncc_type_elements(&type); i++) {
        float number = (float)tensor_real(x, i);
        tensor_set_real(&result, i,
                        to == ONNCC_F32
                            ? (number - zero) * scale
                            : fmin(fmax(nearbyintf(number / scale) + zero, (double)dtype_min(to)),
                                   (double)dtype_max(to)));
    }
    return result;
}
