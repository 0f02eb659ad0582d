/* The text form of the IR, as docs/ir.md describes it. import/text.h reads it back. */
#ifndef CORE_IR_PRINT_H
#define CORE_IR_PRINT_H

#include "ir/ir.h"
#include "support/text.h"

#define IR_TEXT_HEADER "onncc-ir"
#define IR_TEXT_VERSION 1

typedef struct {
    bool origins;
    /* If set, large constants go to this file of the bundle, and the text refers to them. */
    const char *weights_file;
    /* If set, large constants are left out. Such text is for people and does not read back. */
    bool brief;
} print_style;

text module_print(onncc_job *job, print_style style);

#endif
