/* Everything that a target plugin needs. Start reading at plugin.h.
 *
 * A plugin frees nothing. Handles (jobs, targets, graphs, nodes, values, builders, writers) are the
 * job's. Of any other pointer, its function says one of these:
 *
 *     the job's   it stays valid until the job ends
 *     copied      the library is done with it when the call returns
 *     kept        the library goes on reading it: make it static, or take it from onncc_alloc
 *
 * A struct that starts with `size` may gain fields at its end, and the library reads as zero those
 * that an older plugin lacks. So may one that only the library makes. The others never change. */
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
