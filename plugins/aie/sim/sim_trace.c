/* Recording what a kernel runs, and charging for it.
 *
 * The first trip of a loop adds its operations to the kernel. Later trips must repeat them, and
 * show which values the loop carries. The timed kernel is then replayed on the recorded addresses,
 * and each access to a bank that is already busy in its cycle stalls the core for one. */
#include <stdlib.h>

#include "sim.h"

typedef struct {
    int op, line, trips, least, most;
    bool is_in_trip;
} open_loop;

static struct {
    sim_profile *profile, *all;
    bool is_recording, asks_to_fold;
    int64_t trips;
    aie_kernel kernel;
    int cursor, depth;
    open_loop loops[AIE_MAX_DEPTH];
    int32_t runs[AIE_MAX_OPS];
    uint32_t *banks; /* of each access, in order */
    size_t access_count, access_room;
} trace;

bool sim_is_recording(void)
{
    return trace.is_recording;
}

const sim_profile *sim_profiles(void)
{
    return trace.all;
}

/* Operations */

static void repeat(const aie_op *known, const aie_op *op)
{
    sim_require(known->kind == op->kind && known->port == op->port,
                "the trips of a loop differ, which is not modelled");
    sim_require(op->kind == AIE_LANEWISE || known->z.start == op->z.start,
                "zstart is not a constant");
    for (int i = 0; i < AIE_INPUTS; i++)
        for (int part = 0; part < aie_place_parts(op->inputs[i].place); part++)
            aie_kernel_join(&trace.kernel, known->inputs[i].parts[part], op->inputs[i].parts[part]);
}

/* Returns its number. */
static int advance(aie_op op)
{
    if (trace.cursor < trace.kernel.op_count) {
        repeat(&trace.kernel.ops[trace.cursor], &op);
    } else {
        aie_kernel_add(&trace.kernel, op);
        sim_require(!trace.kernel.is_too_long, "a kernel does not fit the program memory");
        trace.runs[trace.cursor] = 0;
    }
    trace.runs[trace.cursor]++;
    return trace.cursor++;
}

/* A loop is known to be over only when something else happens between its trips. */
static void close_loops_but(int line)
{
    for (; trace.depth > 0; trace.depth--) {
        const open_loop *l = &trace.loops[trace.depth - 1];
        if (l->is_in_trip || l->line == line)
            return;
        int32_t *trips = &trace.kernel.ops[l->op].trips;
        sim_require(l->trips >= l->least && (!l->most || l->trips <= l->most),
                    "a loop breaks the promise of its chess_loop_range");
        sim_require(!*trips || *trips == l->trips, "a loop's length varies, which is not modelled");
        *trips = l->trips;
        advance((aie_op){.kind = AIE_END});
    }
}

void sim_record(aie_op op, uint32_t banks, sim_tag *results)
{
    close_loops_but(0);
    int number = advance(op);
    for (int part = 0; part < 2; part++)
        results[part] = (sim_tag){aie_result_of(number, part), trace.runs[number]};
    if (!banks)
        return;
    if (trace.access_count == trace.access_room) {
        trace.access_room = 2 * trace.access_room + 1024;
        uint32_t *grown = realloc(trace.banks, trace.access_room * sizeof *grown);
        sim_require(grown, "the simulator is out of memory");
        trace.banks = grown;
    }
    trace.banks[trace.access_count++] = banks;
}

aie_value sim_value_of(sim_tag tag)
{
    sim_require(!tag.value || trace.runs[aie_definition_of(tag.value)] == tag.run,
                "a value outlives the next trip that makes it, which is not modelled");
    return tag.value;
}

void sim_pin_value(aie_value value, int unit)
{
    int op = aie_definition_of(value);
    if (value == aie_result_of(op, 0))
        trace.kernel.ops[op].pin = unit;
}

/* Loops */

void sim_ask_to_fold(void)
{
    trace.asks_to_fold = true;
}

void sim_begin_trip(int line, int least, int most)
{
    bool asks_to_fold = trace.asks_to_fold;
    trace.asks_to_fold = false;
    trace.trips++;
    if (!trace.is_recording)
        return;
    close_loops_but(line);
    if (trace.depth == 0 || trace.loops[trace.depth - 1].is_in_trip) {
        sim_require(trace.depth < AIE_MAX_DEPTH, "loops are nested too deeply");
        int op = advance((aie_op){AIE_LOOP, .asks_to_fold = asks_to_fold});
        trace.loops[trace.depth++] = (open_loop){op, line, 0, least, most, false};
    }
    open_loop *l = &trace.loops[trace.depth - 1];
    l->is_in_trip = true;
    l->trips++;
    trace.cursor = l->op + 1;
}

void sim_end_trip(void)
{
    if (!trace.is_recording)
        return;
    close_loops_but(0);
    trace.loops[trace.depth - 1].is_in_trip = false;
}

/* Banks */

typedef struct {
    uint32_t *busy; /* for each cycle */
    size_t access;
    int64_t stalls;
} replay;

static void replay_between(replay *r, int first, int end, int64_t start)
{
    const aie_kernel *k = &trace.kernel;
    for (int i = first; i < end; i++) {
        const aie_instruction *in = &k->instructions[i];
        for (int64_t trip = 0; in->kind == AIE_LOOP && trip < k->ops[in->op].trips; trip++)
            replay_between(r, i + 1, in->end, start + in->time + trip * in->period);
        if (in->kind == AIE_LOOP)
            i = in->end;
        if (in->kind > AIE_STORE)
            continue;
        uint32_t banks = in->op < 0 ? sim_stack_banks() : trace.banks[r->access++];
        r->stalls += (r->busy[start + in->time] & banks) != 0;
        r->busy[start + in->time] |= banks;
    }
}

static void time_kernel(sim_profile *profile)
{
    close_loops_but(0);
    sim_require(aie_kernel_time(&trace.kernel, sim_fold_limit()),
                "a kernel does not fit the program memory");
    profile->timing = trace.kernel.timing;
    replay r = {calloc((size_t)profile->timing.cycles, sizeof *r.busy), 0, 0};
    sim_require(r.busy, "the simulator is out of memory");
    replay_between(&r, 0, trace.kernel.instruction_count, 0);
    free(r.busy);
    profile->stalls = r.stalls;
    profile->trips = trace.trips;
    profile->next = trace.all;
    trace.all = profile;
}

/* Kernels */

void sim_begin_kernel(sim_profile *profile, const char *name)
{
    sim_require(!trace.profile, "event0 comes twice without event1");
    profile->name = name;
    trace.profile = profile;
    trace.is_recording = profile->calls == 0;
    trace.trips = trace.cursor = 0;
    trace.access_count = 0;
    aie_kernel_start(&trace.kernel);
}

void sim_end_kernel(void)
{
    sim_profile *profile = trace.profile;
    sim_require(profile, "event1 comes without event0");
    if (trace.is_recording)
        time_kernel(profile);
    sim_require(profile->trips == trace.trips,
                "the calls of a kernel differ, which is not modelled");
    sim_core_work(profile->timing.cycles + profile->stalls,
                  trace.is_recording ? profile->timing.bytes : 0);
    profile->calls++;
    trace.profile = NULL;
    trace.is_recording = false;
}
