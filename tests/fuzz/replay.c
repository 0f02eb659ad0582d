/* Runs each file findings/TARGET/OUTCOME/NAME through its target, and prints TAP. Given a target
 * and files, it prints their outcomes instead. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"

#define FINDINGS FUZZ_FOLDER "findings/"

/* Each takes milliseconds. This only ends a hang that has come back. */
enum { PATIENCE_SECONDS = 120 };

static const char *outcome_of(const fuzz_target *target, const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    require(file && fstat(fileno(file), &status) == 0, "the file can be opened");
    size_t size = (size_t)status.st_size;
    void *bytes = malloc(size ? size : 1);
    require(bytes && fread(bytes, 1, size, file) == size, "the file can be read");
    fclose(file);
    alarm(PATIENCE_SECONDS);
    const char *outcome = target->run((onncc_bytes){bytes, size});
    free(bytes);
    return outcome;
}

static void check_finding(size_t number, const char *path)
{
    const char *name = path + strlen(FINDINGS);
    char target_name[32] = "";
    char expected[64] = "";
    sscanf(name, "%31[^/]/%63[^/]", target_name, expected);
    const fuzz_target *target = fuzz_target_named(target_name);
    const char *outcome = target ? outcome_of(target, path) : NULL;
    if (!outcome)
        printf("ok %zu - %s # SKIP this build lacks the target\n", number, name);
    else if (strcmp(outcome, expected) == 0)
        printf("ok %zu - %s\n", number, name);
    else
        printf("not ok %zu - %s\n# the outcome is %s\n", number, name, outcome);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1) {
        const fuzz_target *target = fuzz_target_named(argv[1]);
        require(target, "the first argument names a target");
        for (int i = 2; i < argc; i++)
            printf("%s %s\n", outcome_of(target, argv[i]), argv[i]);
        return 0;
    }
    glob_t files;
    require(glob(FINDINGS "*/*/*", 0, NULL, &files) == 0, "there are findings");
    printf("1..%zu\n", files.gl_pathc);
    for (size_t i = 0; i < files.gl_pathc; i++)
        check_finding(i + 1, files.gl_pathv[i]);
    globfree(&files);
    return 0;
}
