/* Damaged models: each must be refused with a diagnostic, or compile. ONNCC_MUTATIONS sets how many
 * are made from each file, and ONNCC_MUTATE is a glob of other files to start from. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/pipeline.h"
#include "unit.h"

static void mutate(uint8_t *bytes, size_t *size, uint64_t *seed)
{
    static const uint8_t favourites[] = {0, 1, 2, 3, 4, 7, 8, 0x7f, 0xff, '0', '1', '9', '-'};
    for (uint32_t edits = 1 + random_below(seed, 2); edits > 0; edits--) {
        size_t at = random_below(seed, (uint32_t)*size);
        uint32_t kind = random_below(seed, 20);
        if (kind == 0)
            *size = at + 1;
        else if (kind < 10)
            bytes[at] = favourites[random_below(seed, sizeof favourites)];
        else
            bytes[at] = (uint8_t)(bytes[at] + random_below(seed, 5) - 2);
    }
}

static void try_mutants(const char *path, long count)
{
    onncc_bytes original;
    ck_assert(onncc_file_read(job, path, &original));
    uint8_t *bytes = malloc(2 * original.size);
    ck_assert_ptr_nonnull(bytes);
    memcpy(bytes + original.size, original.data, original.size);
    for (long i = 0; i < count; i++) {
        uint64_t seed = (uint64_t)i;
        size_t size = original.size;
        memcpy(bytes, bytes + original.size, size);
        mutate(bytes, &size, &seed);
        restart_job();
        if (getenv("ONNCC_MUTATE"))
            fprintf(stderr, "%s %ld\n", path, i);
        bool compiled = import_bytes(bytes, size) && pipeline_legalise(job) &&
                        pipeline_lower(&(onncc_target){.job = job});
        ck_assert_msg(compiled != (job->reported[ONNCC_ERROR] > 0) && !job->reported[ONNCC_FATAL],
                      "%s, mutant %ld: %s", path, i,
                      job->diagnostics.count ? job->diagnostics.items[0].cause : "");
    }
    free(bytes);
}

START_TEST(mutants_are_refused_or_compiled)
{
    const char *pattern = getenv("ONNCC_MUTATE");
    const char *count = getenv("ONNCC_MUTATIONS");
    glob_t files;
    ck_assert_int_eq(glob(pattern ? pattern
                                  : TOP_SRCDIR
                              "/tests/{cases/*/model.onnx,passes/*.ir,models/*.ir,nnef/*.nnef}",
                          GLOB_BRACE, NULL, &files),
                     0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        try_mutants(files.gl_pathv[i], count ? strtol(count, NULL, 10) : 150);
    globfree(&files);
}

void add_mutation_tests(TCase *tests)
{
    tcase_add_test(tests, mutants_are_refused_or_compiled);
}
