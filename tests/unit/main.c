#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/pipeline.h"
#include "import/import.h"
#include "unit.h"

static onncc_job storage;
onncc_job *job = &storage;

static int open_file(void *context, const char *path)
{
    (void)context;
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void out_of_memory(void *context)
{
    (void)context;
    abort();
}

static void start_job(void)
{
    static const onncc_host host = {sizeof host, NULL, open_file, NULL, out_of_memory};
    job_start(job, &host);
    pipeline_start(job);
}

static void finish_job(void)
{
    job_finish(job);
}

void restart_job(void)
{
    finish_job();
    start_job();
}

bool import_bytes(const void *bytes, size_t size)
{
    int file = memfd_create("model", MFD_CLOEXEC);
    ck_assert_int_eq(write(file, bytes, size), (ssize_t)size);
    bool imported = import_model(job, onncc_format(job, "/proc/self/fd/%d", file));
    close(file);
    return imported;
}

void must_import(const char *ir)
{
    ck_assert_msg(import_bytes(ir, strlen(ir)), "%s", job->diagnostics.items[0].cause);
}

uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } groups[] = {
        {"kernels", add_kernel_tests},
        {"pack", add_pack_tests},
        {"manager", add_manager_tests},
        {"text", add_text_tests},
        {"compare", add_compare_tests},
        {"mutation", add_mutation_tests},
        {"rpc", add_rpc_tests},
        {"supervisor", add_supervisor_tests},
        {"plan", add_plan_tests},
        {"quant", add_quant_tests},
        {"mapper", add_mapper_tests},
        {"nest", add_nest_tests},
        {"nvdla-engines", add_nvdla_engine_tests},
        {"nvdla-violations", add_nvdla_violation_tests},
    };
    Suite *suite = suite_create("onncc");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        TCase *tests = tcase_create(groups[i].name);
        tcase_set_timeout(tests, 300);
        tcase_add_checked_fixture(tests, start_job, finish_job);
        groups[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return !passed;
}
