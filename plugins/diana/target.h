/* The compiler's side of the DIANA target: a description of the chip, and the packing of weights.
 */
#ifndef DIANA_TARGET_H
#define DIANA_TARGET_H

#include <onncc/terse.h>

#include "runtime/chip.h"

/* In each cycle of a core, from its published power at 260 MHz. */
#define DIGITAL_PICOJOULES 96.0
#define ANALOG_PICOJOULES 110.5

/* digital.c. If it `yields`, it refuses what the analog core takes. */
void describe_digital(onncc_platform *platform, bool as_match, bool yields);

/* analog.c */
void describe_analog(onncc_platform *platform);
bool suits_analog(const onncc_layer *layer);

/* Made at build time from runtime/ and sim/, and from sdk/. */
extern const onncc_source runtime_sources[], sdk_sources[];

#endif
