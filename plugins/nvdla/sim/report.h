/* What the command prints about a machine that has run. */
#ifndef NVDLA_SIM_REPORT_H
#define NVDLA_SIM_REPORT_H

#include "emu.h"

void report_table(const emu_machine *m);
void report_json(const emu_machine *m);

#endif
