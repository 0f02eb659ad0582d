#!/usr/bin/env bash
# `onncc plugin check`: each planted fault fails its own check, and no other.
# shellcheck source=tests/e2e/kit_lib.sh
. "$(dirname "$0")/kit_lib.sh"

# The kit is to find these faults by itself, without a sanitizer in the bundle.
export CFLAGS=-O1

# plant FILE OLD NEW
plant() {
    local text
    text=$(<"$1")
    [[ $text == *"$2"* ]] || fail "$1 lacks $2"
    printf '%s\n' "${text/"$2"/"$3"}" >"$1"
}

# starter_with FILE OLD NEW: builds acme.so.
starter_with() {
    rm -rf acme
    exits 0 onncc plugin new acme
    plant "acme/$1" "$2" "$3"
    exits 0 make -C acme
    cp acme/acme.so .
}

# relu_with OLD NEW...: builds relu.so, from the guide.
relu_with() {
    { printf '#include <%s.h>\n' stdlib time unistd && blocks c; } >relu.c
    while [ $# -gt 0 ]; do
        plant relu.c "$1" "$2"
        shift 2
    done
    cc -shared -fPIC -I"$top/plugin-sdk/include" -o relu.so relu.c
}

# relu_emitting ARGUMENTS [OLD NEW]...: its layers also have the line that these arguments format.
relu_emitting() {
    local line='onncc_write_line(w, "for '
    relu_with "$line" "onncc_write_line(w, $1); $line" "${@:2}"
}

# reproduces STATUS: the command of the first check in out that has one.
reproduces() {
    exits "$1" bash -c "$(jq -r 'first(.checks[].reproduce // empty)' out)"
}

test_a_kernel_that_is_wrong_only_for_long_rows() {
    starter_with runtime/convolve.c 'input->count[dim],' 'input->count[dim] % 24,'
    outcomes 1 "pattern engine/convolution failed" acme.so --seed 7 -X clock=100
    contains err "--seed 7"
    contains err "-X clock=100"
    reproduces 1
    contains err "is the first to diverge"
    contains err "(convolution on engine), which feeds it"
}

test_a_kernel_that_ignores_either_clamp() {
    starter_with runtime/convolve.c '(int32_t)layer->narrowing.min' 'layer->result_is_signed ? -128 : 0'
    outcomes 1 "pattern engine/convolution failed, layers int8 failed" acme.so
    starter_with runtime/convolve.c '(int32_t)layer->narrowing.max' 'layer->result_is_signed ? 127 : 255'
    outcomes 1 "pattern engine/convolution failed, layers int8 failed" acme.so
}

test_a_packing_that_is_wrong_only_in_a_small_scratchpad() {
    starter_with plugin.c 'rescale->offset;' 'first % ACME_LANES && filters < 8 ? 0 : rescale->offset;'
    outcomes 1 "pattern engine/convolution failed" acme.so
    contains err "--budget scratchpad="
}

test_a_packing_that_leaves_its_block() {
    starter_with plugin.c 'filter->shift =' 'filter->weights[count + 40] = 0; filter->shift ='
    exits 3 onncc plugin check acme.so
    contains err 'the pattern "convolution" packs outside'
}

test_a_cost_that_forbids_every_tile() {
    starter_with plugin.c '.cycles = ACME_JOB_CYCLES' '.cycles = NAN'
    exits 1 onncc plugin check acme.so
    contains err "no tile that fits has a finite cost"
}

test_arithmetic_that_drowns_ordinary_layers_in_noise() {
    starter_with plugin.c '.weight_bits = 8' '.weight_bits = 2'
    outcomes 1 "layers int8 failed" acme.so
    contains err "signal-to-noise ratio"
}

test_a_pattern_that_nothing_reaches() {
    starter_with plugin.c 'layer->y.dilation > 1 ||' 'layer->channels != 4096 ||'
    outcomes 1 "pattern engine/convolution unreached, estimate skipped" acme.so
    contains err "it has no dilation"
}

test_a_narrow_pattern_on_a_small_chip_is_reached() {
    starter_with plugin.c 'layer->y.dilation > 1 ||' 'layer->y.taps != 5 || layer->y.stride != 2 || layer->channels % 8 ||'
    plant acme/runtime/chip.h '64 * 1024 * 1024' '48 * 1024'
    exits 0 make -C acme
    outcomes 0 "" acme/acme.so
    holds '.checks[1].detail | split(" ")[0] | tonumber >= 12'
}

test_a_wrong_operator_in_the_given_file_not_the_installed_one() {
    relu_with 'x[i] < 0 ? 0' 'x[i] < 0.01f ? 0' '"relu", "relu-' '"c", "relu-'
    outcomes 1 "layers f32 failed" relu.so
    reproduces 1
    exits 0 onncc verify "$(find "$scratch" -path '*/c/2/model.ir' | head -1)" -t c
}

test_each_source_of_chance() {
    local source
    for source in 'getpid()' 'time(0)' '(size_t)node' '*getenv("PATH") + getenv("PATH")[1]' \
        '({ long sum = 0; for (char *c = getcwd(0, 0); *c; c++) sum += *c; sum; })' \
        '((volatile char *)malloc(1 << 20))[99]'; do
        relu_emitting "\"/* %ld */\", (long)($source)" 'onncc_target_add_option(' \
            'onncc_target_set_precisions(target, ONNCC_IN_F32); onncc_target_add_option('
        ASAN_OPTIONS=detect_leaks=0 outcomes 1 "determinism failed" relu.so
        contains err "model.c differs"
        # A sanitizer has its own heap, and one source shows that the kit's code is sound.
        [ -z "${SANITIZER_FLAGS:-}" ] || break
    done
    reproduces 1
}

# strays STATEMENT CAUSE [OLD NEW]...
strays() {
    relu_emitting "\"$1\"" 'onncc_target_add_option(' \
        'onncc_target_set_precisions(target, ONNCC_IN_F32); onncc_target_add_option(' "${@:3}"
    outcomes 1 "memory failed" relu.so
    reproduces 1
    contains err "$2"
}

test_reading_outside_the_arena_or_a_tensor() {
    strays '(void)((volatile char *)f->levels[0])[MODEL_ARENA_BYTES + 63];' "of the arena"
    strays '(void)((volatile char *)f->inputs[0])[-1];' "touches byte -1 of an input"
}

test_writing_an_input() {
    strays '{ volatile char *p = (char *)f->inputs[0]; *p = *p; }' "writes the read-only byte 0 of an input"
}

test_writing_before_an_output() {
    strays '{ signed char *p = (signed char *)f->outputs[0] - 1; if (*p == -1) *p = 0; }' "writes byte -1 of an output"
}

test_writing_scratch_that_is_another_layer_s() {
    strays 'f->levels[0][1 << 19]++;' "byte 524288 of arena, which is in none of its buffers" \
        '.emit = emit_relu' '.emit = emit_relu, .scratch_bytes = sometimes' \
        'static void emit_relu' 'static size_t sometimes(const onncc_node *node)
        { return onncc_value_type(onncc_node_input(node, 0))->dims[1] == 16 ? 1 << 20 : 0; }
        static void emit_relu'
}

test_writing_near_memory_that_is_not_reserved() {
    starter_with sim/sim.c 'chip.now += ACME_JOB_CYCLES;' 'chip.now += ACME_JOB_CYCLES;
        if (chip.powered_bytes > 16384 && job->y.results * job->x.results == 1 && job->channels == 1)
            acme_scratchpad()[chip.powered_bytes - 1]++;'
    outcomes 1 "memory failed" acme.so
    contains err "of scratchpad, which is in none of its buffers [plugin.check]"
}

test_a_level_over_its_capacity() {
    starter_with plugin.c 'onncc_platform_add_module(' 'onncc_job_add_memory(job, "cache", 10, 9); onncc_platform_add_module('
    outcomes 1 "memory failed" acme.so
    contains err "uses 10 bytes of cache, which has 9"
}

test_an_estimate_that_flatters() {
    starter_with plugin.c '+ each_pixel *' '+ 0.6 * each_pixel *'
    outcomes 1 "estimate failed" acme.so
    contains err "20% is allowed"
    reproduces 0
}

test_a_wrong_abi_or_description() {
    relu_with 'return ONNCC_ABI_VERSION' 'return 2'
    outcomes 3 "abi failed" relu.so
    contains err "built for ABI 2"
    relu_with '"relu", "relu-' '"reference", "relu-'
    outcomes 1 "abi failed" relu.so
    outcomes 3 "abi failed" "$build/tests/plugins/.libs/chip.so" -t impossible
    contains err "an arithmetic out of range"
}

# slips OLD NEW CAUSE
slips() {
    starter_with plugin.c "$1" "$2"
    outcomes 3 "abi failed" acme.so
    contains err "$3"
    contains err "remedy: correct the plugin"
}

test_a_slip_in_the_description_is_named() {
    local type
    for type in onncc_{pattern,arithmetic,chip,option,runtime}; do
        slips ".size = sizeof($type)," "" "an $type lacks .size = sizeof($type)"
    done
    slips '.pack = pack,' '' 'the pattern "convolution" without .block_bytes and .pack'
    slips 'job, "clock"' 'job, "clk"' 'reads the option "clk", which it does not declare'
}

test_a_scratchpad_that_the_chip_lacks() {
    starter_with runtime/driver.c 'scratchpad(state->bytes)' 'scratchpad(state->bytes + (1 << 20))'
    exits 3 onncc plugin check acme.so
    contains err "less memory than the target describes"
}

test_every_target_of_a_file_is_checked() {
    relu_with 'onncc_target *target =' 'onncc_target_set_precisions(onncc_target_add(registry, "plain", 0, ""), ONNCC_IN_F32);
        onncc_target *target ='
    outcomes 0 "" relu.so -X min-elements=2
    holds '[.checks[] | select(.check == "estimate") | [.target, .outcome]] == [["plain", "not-applicable"], ["relu", "not-applicable"]]'
    holds 'has("kept") | not'
    refuses 2 usage.option min-elements plugin check relu.so -t plain -X min-elements=2
    refuses 2 usage.option '"0"' plugin check relu.so -X relu:min-elements=0
    refuses 2 usage.target 'no target "x86"' plugin check relu.so -t x86
    refuses 2 usage.request "No such file" plugin check absent.so
}

test_a_bad_option_is_not_blamed_on_the_plugin() {
    local eddo=$build/.libs/onncc/eddo.so
    [ -e "$eddo" ] || skip "eddo is not built"
    exits 2 onncc plugin check "$eddo" -X arch=absent.yaml --json
    holds '(has("checks") | not) and (.diagnostics[0].message | test("absent.yaml"))'
}

test_crashes_and_hangs_are_survived() {
    local faulty=$build/tests/plugins/.libs/faulty.so rest="determinism skipped, memory skipped"
    outcomes 3 "layers int8 failed, layers f32 failed, $rest" "$faulty" -X fault=crash
    contains err Aborted
    outcomes 3 "layers int8 failed, layers f32 skipped, $rest" "$faulty" -X gate=never --timeout 3
    contains err "stopped after 3 s"
    eventually is_gone "$(cat never.reached)"
}

test_an_interruption_leaves_no_process() {
    onncc plugin check "$build/tests/plugins/.libs/faulty.so" -X gate=never >out 2>err &
    local client=$!
    eventually test -s never.reached
    kill "$client"
    wait "$client" || true
    eventually is_gone "$(cat never.reached)"
}

test_an_absent_device_is_skipped() {
    CPPFLAGS="-DOPENCL_LIBRARY='\"libAbsent.so\"'" \
        outcomes 0 "layers int8 skipped, layers f32 skipped, memory skipped" "$build/.libs/onncc/opencl.so"
    holds '.checks[1].detail | test("OpenCL is not installed")'
}

run_tests
