/* What a job's convolutions and matrix products compute in. */
#ifndef CORE_DRIVER_PRECISION_H
#define CORE_DRIVER_PRECISION_H

#include "driver/target.h"

/* For when the layers that are integers in the model have been lowered. A device that has f16 uses
 * it for a float model, unless it is told otherwise. False after reporting that the target lacks
 * the precision. */
bool choose_precision(const onncc_target *target);

#endif
