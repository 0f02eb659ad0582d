/* What the unit tests share. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <check.h>

#include "ir/ir.h"

/* A fresh job for each test. */
extern onncc_job *job;

void restart_job(void);
/* Imports IR text or ONNX bytes into the job. */
bool import_bytes(const void *bytes, size_t size);
void must_import(const char *ir);
uint32_t random_below(uint64_t *seed, uint32_t limit);

void add_kernel_tests(TCase *tests);
void add_pack_tests(TCase *tests);
void add_mapper_tests(TCase *tests);
void add_nest_tests(TCase *tests);
void add_plan_tests(TCase *tests);
void add_quant_tests(TCase *tests);
void add_manager_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_compare_tests(TCase *tests);
void add_mutation_tests(TCase *tests);
void add_rpc_tests(TCase *tests);
void add_supervisor_tests(TCase *tests);
void add_nvdla_engine_tests(TCase *tests);
void add_nvdla_violation_tests(TCase *tests);

#endif
