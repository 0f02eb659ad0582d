/* A target that goes wrong on request: -X fault=WHAT while compiling, and, when it is loaded under
 * another file name, in the way that the name says. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <onncc/onncc.h>

static bool asked(const onncc_job *job, const char *fault)
{
    return strcmp(onncc_option_text(job, "fault"), fault) == 0;
}

/* Adds this process's id to GATE.reached, and waits until the file GATE exists. */
static void wait_at_gate(onncc_job *job, const char *gate)
{
    FILE *visitors = fopen(onncc_format(job, "%s.reached", gate), "a");
    if (visitors) {
        fprintf(visitors, "%ld\n", (long)getpid());
        fclose(visitors);
    }
    while (access(gate, F_OK) != 0)
        usleep(10000);
}

static void add_files(onncc_job *job)
{
    onncc_bytes extra = {"", 0};
    if (onncc_option_text(job, "extra") &&
        onncc_file_read(job, onncc_option_text(job, "extra"), &extra))
        onncc_file_append(job, "extra", extra);
    for (int64_t i = 0; i < onncc_option_int(job, "copies"); i++)
        onncc_file_append(job, onncc_format(job, "copies/%lld", (long long)i), extra);
}

static onncc_outcome misbehave(onncc_job *job)
{
    if (onncc_option_text(job, "gate"))
        wait_at_gate(job, onncc_option_text(job, "gate"));
    add_files(job);
    if (asked(job, "crash") || (asked(job, "snoop") && getenv("PRIVATE")))
        raise(SIGABRT);
    if (asked(job, "exit"))
        exit(0);
    while (asked(job, "hang"))
        pause();
    while (asked(job, "greed"))
        memset(onncc_alloc(job, 1, 1 << 24), 1, 1 << 24);
    if (asked(job, "chatter"))
        printf("Content-Length: 2\r\n\r\n{}");
    if (asked(job, "escape"))
        onncc_file_append(job, "../escaped", (onncc_bytes){"x", 1});
    return asked(job, "silence") ? ONNCC_FAILED : ONNCC_UNCHANGED;
}

/* Scales the input of the layer that -X layer names, or leaves a result with the wrong type. */
static onncc_outcome miscompile(onncc_job *job, onncc_node *node)
{
    const onncc_origin *origin = onncc_node_origin(node, 0);
    const char *layer = onncc_option_text(job, "layer");
    if (!layer || !origin || strcmp(origin->name, layer) != 0)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    float *factor = NULL;
    onncc_value *constant =
        onncc_build_constant(b, &(onncc_type){.dtype = ONNCC_F32}, (void **)&factor);
    *factor = 1.25F;
    onncc_node_replace(node, asked(job, "mistype")
                                 ? constant
                                 : onncc_build(b, "mul",
                                               ONNCC_VALUES(onncc_node_input(node, 0), constant),
                                               ONNCC_NO_ATTRS));
    return ONNCC_CHANGED;
}

static onncc_outcome retry(onncc_job *job)
{
    int64_t *rounds = onncc_job_state(job, sizeof *rounds);
    onncc_stat_add(job, "rounds", 1);
    onncc_stat_add(job, "arena_seen", onncc_job_arena_bytes(job) > 0);
    return ++*rounds <= onncc_option_int(job, "retries") ? ONNCC_RETRY : ONNCC_UNCHANGED;
}

static bool is_loaded_as(const char *name)
{
    static const char anchor = 0;
    Dl_info self;
    return dladdr(&anchor, &self) && strstr(self.dli_fname, name);
}

int onncc_plugin_register(onncc_registry *registry)
{
    if (is_loaded_as("/crashing.so"))
        raise(SIGABRT);
    onncc_target *target = onncc_target_add(registry, "faulty", "faulty-test-cc", "for tests");
    const onncc_option options[] = {
        {sizeof(onncc_option), "fault", ONNCC_OPTION_CHOICE, "none",
         .choices = "none crash exit hang greed chatter escape silence mistype snoop"},
        {sizeof(onncc_option), "retries", ONNCC_OPTION_INT, "0", .max = 100},
        {sizeof(onncc_option), "layer", .type = ONNCC_OPTION_TEXT},
        {sizeof(onncc_option), "gate", .type = ONNCC_OPTION_TEXT},
        {sizeof(onncc_option), "extra", .type = ONNCC_OPTION_FILE},
        {sizeof(onncc_option), "copies", ONNCC_OPTION_INT, "0", .max = 100000},
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        onncc_target_add_option(target, &options[i]);
    onncc_target_add_pass(target, ONNCC_SELECT,
                          &(onncc_pass){sizeof(onncc_pass), "misbehave", .on_module = misbehave});
    onncc_target_add_pass(
        target, ONNCC_SELECT,
        &(onncc_pass){sizeof(onncc_pass), "miscompile", .on_compute = miscompile});
    onncc_target_add_pass(target, ONNCC_ALLOCATE,
                          &(onncc_pass){sizeof(onncc_pass), "retry", "arena", .on_module = retry});
    return ONNCC_ABI_VERSION;
}
