/* A claim's trials. All its parts go into one bundle, or into several if the chip has too little
 * memory for that. A pattern has each trial twice: with the whole near memory, and with so little
 * that its ordinary layers are cut into tiles. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/kit/exam.h"

/* Of a byte's 256. The layers' results spread over all of them. */
enum { FAINT_STEPS = 4 };

typedef struct {
    size_t first, count;
} part_range;

/* The layers that went where the claim says. */
typedef struct {
    size_t layers, tiled;
    size_t buffered;
    double log_buffer_bytes; /* the sum, over those that have buffers */
} reach;

typedef struct {
    exam *e;
    size_t number;
    const json_t *claim;
    const char *pattern; /* NULL for a precision */
    reach reached;
    size_t layers;
    const json_t *latest; /* the trial that was compiled last, */
    const json_t *error;  /* and what was wrong with it, or NULL */
    const char *excuse;   /* why a layer did not go where the claim says */
} inquiry;

bool is_accelerated(const json_t *layer)
{
    return !rpc_field_is(layer, "module", "host") && !rpc_field_is(layer, "module", "handover");
}

static const json_t *layers_of(const json_t *trial)
{
    return json_object_get(json_object_get(trial, "report"), "layers");
}

static reach reach_of(inquiry *q, const json_t *trial)
{
    reach found = {0};
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (layers_of(trial), index, layer) {
        const json_t *near = json_object_get(json_object_get(layer, "mapping"), "near");
        const char *name =
            exam_text(q->e, "%s/%s", rpc_field(layer, "module"), rpc_field(layer, "op"));
        const char *reason = rpc_field(layer, "reason");
        if (q->pattern ? strcmp(name, q->pattern) == 0 : is_accelerated(layer)) {
            found.layers++;
            found.tiled += json_integer_value(json_object_get(near, "tiles")) > 1;
            double bytes = json_number_value(json_object_get(near, "buffer_bytes"));
            found.buffered += bytes > 0;
            found.log_buffer_bytes += bytes > 0 ? log(bytes) : 0;
        } else if (!q->excuse &&
                   (q->pattern ? strstr(reason, strchr(q->pattern, '/') + 1) != NULL
                               : json_integer_value(json_object_get(layer, "macs")))) {
            q->excuse = reason;
        }
    }
    return found;
}

/* One trial */

static bool succeeds(inquiry *q, const json_t *result)
{
    q->error = error_of(result);
    return !q->error;
}

/* Takes over `settings`. NULL if it does not compile. */
static json_t *compile(inquiry *q, part_range parts, json_t *settings)
{
    exam *e = q->e;
    const char *folder = exam_text(e, "%s/%zu", e->folder, ++e->trial_count);
    json_object_update(settings, e->params);
    json_object_set(settings, "quantize", json_object_get(q->claim, "quantize"));
    json_object_set_new(settings, "model", rpc_text("%s/model.ir", folder));
    json_t *trial = exam_keep(e, json_pack("{ss so ss}", "claim", rpc_field(q->claim, "name"),
                                           "params", settings, "folder", folder));
    q->latest = trial;
    json_t *wanted =
        json_pack("{sI sI sI ss}", "claim", (json_int_t)q->number, "first", (json_int_t)parts.first,
                  "count", (json_int_t)parts.count, "output", folder);
    json_object_update(exam_keep(e, wanted), e->params);
    const char *bundle = exam_text(e, "%s/bundle", folder);
    if (!succeeds(q, exam_call(e, "specimen", wanted)) ||
        !succeeds(
            q, exam_call(e, "compile", exam_params(e, trial, json_pack("{ss}", "output", bundle)))))
        return NULL;
    json_object_set_new(trial, "report",
                        json_load_file(exam_text(e, "%s/report.json", bundle), 0, NULL));
    return trial;
}

/* The bundle equals its IR, and its bytes are next to the source's. A lone result near zero has a
 * poor ratio of signal to noise even so. */
static bool is_merely_faint(const json_t *result)
{
    bool is_close = rpc_field_is(error_of(result), "id", "verify.noisy");
    size_t index = 0;
    const json_t *output = NULL;
    json_array_foreach (json_object_get(result, "outputs"), index, output) {
        const json_t *comparison = json_object_get(output, "comparison");
        const json_t *error = json_object_get(comparison, "max_error");
        bool has_bytes = rpc_field_is(output, "type", "i8") || rpc_field_is(output, "type", "u8");
        is_close &= json_is_true(json_object_get(comparison, "matches")) ||
                    (has_bytes && error && json_number_value(error) <= FAINT_STEPS);
    }
    return is_close;
}

static bool verify(inquiry *q, json_t *trial)
{
    const char *folder = rpc_field(trial, "folder");
    const char *scratch = exam_text(q->e, "%s/run", folder);
    mkdir(scratch, 0777);
    json_t *more =
        json_pack("{so ss}", "bundle", rpc_text("%s/bundle", folder), "scratch", scratch);
    json_t *result = exam_call(q->e, "execute", exam_params(q->e, trial, more));
    if (json_object_get(result, "outputs"))
        json_object_set(trial, "run", result);
    return succeeds(q, is_merely_faint(result) ? NULL : result);
}

static bool count_and_verify(inquiry *q, json_t *trial, reach reached)
{
    json_array_append(q->e->trials, trial);
    q->reached.layers += reached.layers;
    q->reached.tiled += reached.tiled;
    q->layers += json_array_size(layers_of(trial));
    return q->e->absent_device || verify(q, trial);
}

/* A range of parts */

/* A chip may well be too small for a model, and say so. */
static bool forgives_size(inquiry *q)
{
    if (!rpc_field_is(q->error, "id", "memory.over-budget"))
        return false;
    q->excuse = rpc_field(q->error, "message");
    q->error = NULL;
    return true;
}

/* With half of the near memory that the first trial's layers typically took. */
static bool try_shrunk(inquiry *q, part_range parts, const json_t *first, reach before)
{
    if (!before.buffered)
        return true;
    json_int_t bytes = (json_int_t)exp(before.log_buffer_bytes / (double)before.buffered) / 2 + 1;
    json_t *trial =
        compile(q, parts,
                json_pack("{s{sI} ss*}", "budgets", rpc_field(q->e->survey, "near"), bytes,
                          "pattern", rpc_field(json_object_get(first, "params"), "pattern")));
    if (!trial)
        return forgives_size(q);
    reach reached = reach_of(q, trial);
    return !reached.layers || count_and_verify(q, trial, reached);
}

static bool try_parts(inquiry *q, part_range parts)
{
    json_t *trial = compile(q, parts, json_pack("{ss*}", "pattern", q->pattern));
    /* A pattern may get its layers only from another of its kind. */
    if (trial && q->pattern && !reach_of(q, trial).layers)
        trial = compile(q, parts, json_object());
    size_t half = parts.count / 2;
    if (!trial)
        return forgives_size(q) &&
               (!half || (try_parts(q, (part_range){parts.first, half}) &&
                          try_parts(q, (part_range){parts.first + half, parts.count - half})));
    reach reached = reach_of(q, trial);
    if (!q->pattern)
        return count_and_verify(q, trial, reached);
    return !reached.layers ||
           (count_and_verify(q, trial, reached) && try_shrunk(q, parts, trial, reached));
}

/* The verdict */

/* By the convention of onncc/emit.h. Any other problem of a device may be the target's fault. */
static bool lacks_device(const json_t *error)
{
    static const char mark[] = "no device: ";
    return rpc_field_is(error, "id", "bundle.device") &&
           strncmp(rpc_field(error, "message"), mark, strlen(mark)) == 0;
}

static verdict unreached(const inquiry *q)
{
    json_t *pinned = exam_keep(q->e, json_deep_copy(q->latest));
    json_object_set(json_object_get(pinned, "params"), "pattern",
                    json_object_get(q->claim, "pattern"));
    return (verdict){UNREACHED,
                     exam_text(q->e, "no generated layer reached it%s%s", q->excuse ? ": " : "",
                               q->excuse ? q->excuse : ""),
                     exam_command(q->e, pinned, "submit")};
}

verdict check_claim(exam *e, size_t number)
{
    if (e->has_hung)
        return AFTER_A_HANG;
    const json_t *claim = json_array_get(json_object_get(e->survey, "claims"), number);
    inquiry q = {e, number, claim, rpc_field(claim, "pattern")};
    part_range all = {0, (size_t)json_integer_value(json_object_get(claim, "parts"))};
    if (!try_parts(&q, all)) {
        if (!lacks_device(q.error))
            return (verdict){FAILED, .reproduction = exam_command(e, q.latest, "verify"),
                             .error = q.error};
        e->absent_device = rpc_field(q.error, "message");
    }
    bool must_reach = q.pattern || json_is_true(json_object_get(e->survey, "has_no_patterns"));
    if (must_reach ? !q.reached.layers : !q.layers)
        return unreached(&q);
    if (e->absent_device)
        return (verdict){SKIPPED, e->absent_device};
    return (verdict){
        PASSED, q.pattern
                    ? exam_text(e, "%zu layers equal the interpreter; %zu have several tiles",
                                q.reached.layers, q.reached.tiled)
                    : exam_text(e, "%zu layers match the interpreter; %zu are the target's own",
                                q.layers, q.reached.layers)};
}
