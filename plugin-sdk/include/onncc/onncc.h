/* Everything that a target plugin needs. Start reading at plugin.h. */
#ifndef ONNCC_ONNCC_H
#define ONNCC_ONNCC_H

#include "onncc/build.h"
#include "onncc/device.h"
#include "onncc/emit.h"
#include "onncc/generator.h"
#include "onncc/ir.h"
#include "onncc/job.h"
#include "onncc/nest.h"
#include "onncc/pass.h"
#include "onncc/platform.h"
#include "onncc/plugin.h"
#include "onncc/view.h"

#endif
