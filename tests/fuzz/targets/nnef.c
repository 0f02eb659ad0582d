/* graph.nnef with graph.quant and tensor files, or an archive of them. */
#include <stdio.h>
#include <string.h>

#include "fuzz.h"
#include "import/nnef/syntax.h"

enum { BLOCK_BYTES = 512, CHECKSUM_OFFSET = 148, CHECKSUM_BYTES = 8, MAGIC_OFFSET = 257 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(nnef_parse_library) __real_nnef_parse_library, __wrap_nnef_parse_library;

/* Parsing the standard library for each input would take most of the time. */
const document *__wrap_nnef_parse_library(onncc_job *job, const source_text *file)
{
    static onncc_job *keeper;
    static const document *library;
    (void)job;
    if (!keeper) {
        keeper = fuzz_job_start("", (onncc_bytes){""});
        library = __real_nnef_parse_library(keeper, memory_copy(keeper, file, sizeof *file));
    }
    return library;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char *run(onncc_bytes input)
{
    return fuzz_model("graph.nnef", input);
}

static bool is_tar_header(const uint8_t *block, size_t size)
{
    return size >= BLOCK_BYTES && memcmp(block + MAGIC_OFFSET, "ustar", 5) == 0;
}

static void correct_checksum(uint8_t *header)
{
    unsigned sum = 0;
    memset(header + CHECKSUM_OFFSET, ' ', CHECKSUM_BYTES);
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        sum += header[i];
    snprintf((char *)header + CHECKSUM_OFFSET, CHECKSUM_BYTES, "%06o", sum);
}

/* Changes to an archive's headers would otherwise end at their checksums. */
static size_t mutate(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static const char favourites[] = "0127/.LKxg";
    if (!is_tar_header(data, size))
        return mutate_text(data, size, room, seed);
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        if (!is_tar_header(data + at, size - at))
            continue;
        data[at + random_below(seed, MAGIC_OFFSET)] =
            (uint8_t)favourites[random_below(seed, sizeof favourites)];
        correct_checksum(data + at);
    }
    return size;
}

const fuzz_target nnef_target = {"nnef", run, mutate};
