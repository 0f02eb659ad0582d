/* The two steps of object detection that are not products or maps. */
#include <math.h>
#include <string.h>

#include "element.h"
#include "walk.h"

/* Boxes are the lowest corner and then the highest. */
static float intersection_over_union(const float *a, const float *b)
{
    float height = fminf(a[2], b[2]) - fmaxf(a[0], b[0]);
    float width = fminf(a[3], b[3]) - fmaxf(a[1], b[1]);
    if (!(height > 0 && width > 0))
        return 0;
    float areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
    return height * width / (areas - height * width);
}

int k_suppress(const k_call *call)
{
    const k_type *type = call->output.type;
    int64_t count = type->dims[2];
    float threshold = *(const float *)call->inputs[3].data;
    memcpy(call->output.data, call->inputs[2].data, (size_t)k_elements(type));
    for (int64_t i = 0; i < k_elements(type); i++)
        if ((uint64_t)k_get(&call->inputs[1], i).integer >= (uint64_t)count)
            return K_BAD_INDEX;
    for (int64_t line = 0; count && line < k_elements(type) / count; line++) {
        const float *boxes = (const float *)call->inputs[0].data + line / type->dims[1] * count * 4;
        const int64_t *order = (const int64_t *)call->inputs[1].data + line * count;
        uint8_t *alive = (uint8_t *)call->output.data + line * count;
        int64_t room = *(const int64_t *)call->inputs[4].data;
        for (int64_t i = 0; i < count; i++) {
            alive[i] = alive[i] && room > 0;
            room -= alive[i];
            for (int64_t j = i + 1; alive[i] && j < count; j++)
                if (alive[j] &&
                    intersection_over_union(boxes + 4 * order[i], boxes + 4 * order[j]) > threshold)
                    alive[j] = 0;
        }
    }
    return K_OK;
}

/* Adds, or takes the largest of, the four weighted neighbours of (y, x). */
static double interpolate(const k_call *call, int64_t plane, double y, double x)
{
    const k_tensor *image = &call->inputs[0];
    int64_t height = image->type->dims[2];
    int64_t width = image->type->dims[3];
    if (!(y >= -1 && y <= (double)height && x >= -1 && x <= (double)width) || !height || !width)
        return 0;
    y = fmin(fmax(y, 0), (double)height - 1);
    x = fmin(fmax(x, 0), (double)width - 1);
    double total = call->function == K_MAX ? -INFINITY : 0;
    for (int corner = 0; corner < 4; corner++) {
        int64_t row = k_min((int64_t)y + corner / 2, height - 1);
        int64_t column = k_min((int64_t)x + corner % 2, width - 1);
        double weight = fabs(floor(y) + (corner < 2) - y) * fabs(floor(x) + !(corner % 2) - x);
        double term = weight * k_get_real(image, (plane * height + row) * width + column);
        total = call->function == K_MAX ? fmax(total, term) : total + term;
    }
    return total;
}

/* One axis of one bin. */
typedef struct {
    double first, step;
    int64_t samples;
} bin_axis;

static bin_axis find_bin(const k_call *call, int64_t region, int axis, int64_t bin)
{
    const k_roi_params *params = call->params;
    double size = k_get_real(&call->inputs[1], 4 * region + 3 - axis) / (double)params->bins[axis];
    double samples = params->samples ? (double)params->samples : ceil(size);
    /* The bound keeps a wild region from taking forever. */
    samples = samples > 0 ? fmin(samples, 4096) : 0;
    double start = k_get_real(&call->inputs[1], 4 * region + 1 - axis) + (double)bin * size;
    return (bin_axis){start + size / samples / 2, size / samples, (int64_t)samples};
}

int k_roi(const k_call *call)
{
    const k_type *type = call->output.type;
    for (int64_t offset = 0; offset < k_elements(type); offset++) {
        int64_t region = offset / k_product(type, 1, 4);
        int64_t image = ((const int64_t *)call->inputs[2].data)[region];
        if (image < 0 || image >= call->inputs[0].type->dims[0])
            return K_BAD_INDEX;
        int64_t plane = image * type->dims[1] + offset / k_product(type, 2, 4) % type->dims[1];
        bin_axis y = find_bin(call, region, 0, offset / type->dims[3] % type->dims[2]);
        bin_axis x = find_bin(call, region, 1, offset % type->dims[3]);
        double total = 0;
        for (int64_t i = 0; i < y.samples * x.samples; i++) {
            int64_t row = i / x.samples;
            double term = interpolate(call, plane, y.first + (double)row * y.step,
                                      x.first + (double)(i % x.samples) * x.step);
            if (call->function == K_ADD)
                total += term / (double)(y.samples * x.samples);
            else
                total = i ? fmax(total, term) : term;
        }
        k_set_real(&call->output, offset, total);
    }
    return K_OK;
}
