#!/usr/bin/env bash
# The gap9 target on its simulator. `verify` fails unless that equals the interpreter bit for bit.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

int8=(--quantize int8 --calibration samples)

# Writes the model and the samples of a seed, and sets $flags.
describe_layers() {
    random_model "$1"
    flags=(-t gap9 "${int8[@]}" --integer-io --budget "L1=$l1_budget" -X "$gap9_option")
}

verify_layers() {
    exits 0 onncc verify model.ir "${flags[@]}" --data samples --min-snr 12 -o bundle --json "$@"
    holds '[.memory.levels[] | .used <= .capacity] | all' bundle/report.json
    estimate_is_close
}

random_layers() {
    describe_layers "$1"
    verify_layers
}

random_layers_in_the_least_l2() {
    describe_layers "$1"
    refuses 1 memory.over-budget L2 submit model.ir "${flags[@]}" --budget L2=1
    verify_layers --budget "L2=$(sed -n 's/.*--budget L2=\([0-9]*\).*/\1/p' err)"
    holds 'any(.layers[]; .mapping.far)' bundle/report.json
}

network() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/stack.pb 1 '2 * noise() - 1' 6 3 33 20
}

# modules FLAG...: verifies the network, and prints who runs its products.
modules() {
    exits 0 onncc verify model.ir -t gap9 "${int8[@]}" --min-snr 20 -o bundle "$@"
    jq -r '[.layers[] | select(.macs > 0) | .module] | unique | join(" ")' bundle/report.json
}

test_modules_can_be_turned_off() {
    network
    equal "$(modules)" "cluster ne16"
    equal "$(modules -X ne16=false)" cluster
    equal "$(modules -X cluster=false)" "host ne16"
    holds 'any(.layers[]; .module == "host" and (.reason | test("ne16 depthwise: it takes 1x1 and 3x3")))' bundle/report.json
    equal "$(modules -X ne16=false -X cluster=false)" host
}

# figure FILTER FLAG...
figure() {
    exits 0 onncc submit model.ir -t gap9 "${int8[@]}" -o bundle "${@:2}"
    jq "$1" bundle/report.json
}

test_options_change_what_they_say() {
    network
    figure . >plain.json
    holds "$(figure .estimate.ms -X clock=185) / .estimate.ms == 2" plain.json
    holds "$(figure .memory.weight_bytes -X weight-bits=4) < .memory.weight_bytes" plain.json
    holds "$(figure .estimate.microjoules --optimize energy) <= .estimate.microjoules" plain.json
    holds "$(figure .estimate.cycles --budget L1=8K) > .estimate.cycles" plain.json
    refuses 2 usage.option 370 submit model.ir -t gap9 "${int8[@]}" -X clock=400
    refuses 2 usage.request L1 submit model.ir -t gap9 "${int8[@]}" --budget L1=1M
    refuses 1 quant.needed "--quantize int8" submit model.ir -t gap9
}

test_the_summary_shows_fit_time_and_fallbacks() {
    network
    exits 0 onncc submit model.ir -t gap9 "${int8[@]}" -o bundle
    for part in "L1: " "L2: " "ms at 370 MHz" "ne16 " "on host" "it computes in floating point" --integer-io; do
        cat out err | grep -qF -- "$part" || fail "the summary lacks $part"
    done
    exits 2 make -s -C bundle gap
    contains err "RULES_DIR is not set"
}

test_layers_hand_on_tensors_and_weights_in_l1() {
    network
    figure . >best.json
    holds 'any(.layers[].mapping; .operands.result == "L1") and any(.layers[].mapping; .weights_prefetched)' best.json
    figure . -X strategy=baseline >baseline.json
    holds 'any(.layers[].mapping; .operands.result == "L1" or .weights_prefetched) | not' baseline.json
}

test_the_program_for_the_chip_prints_what_the_harness_gives() {
    network
    exits 0 onncc submit model.ir -t gap9 "${int8[@]}" --integer-io -o bundle
    exits 0 make -s -C bundle CFLAGS=-O1
    cc -DGAP9_SIMULATOR -Ibundle -o program bundle/main/{gap9_main,once,describe}.c bundle/build/libmodel.a -lm
    exits 0 ./program
    printf '%b' "$(awk 'BEGIN { for (i = 0; i < 3 * 33 * 20; i++) printf "\\x%02x", i * 151 % 251 }')" >input_0.raw
    contains out "status 0, $(bundle/build/harness --in . --out . | jq .cycles) cycles"
    contains out "output 0: $(od -An -v -tx1 output_0.raw | tr -d ' \n')"
}

# NE16 reads the channels as nine pixels, which overlap unless there is a multiple of nine.
dense_layer() {
    ir_model "%x: f32[1,$1]" <<END
%w = const f32[$1,96] WEIGHTS($(($1 * 96)), 0.2)
%y = matmul %x, %w
END
    tensor samples/stack.pb 1 '2 * noise() - 1' 8 "$1"
    exits 0 onncc verify model.ir -t gap9 "${int8[@]}" --integer-io -X cluster=false --min-snr 25 -o bundle
    holds 'any(.layers[]; .mapping.pattern == "dense")' bundle/report.json
}

# quantised_dense ZERO: weights with that zero point, and a float result.
quantised_dense() {
    ir_model '%x: u8[4,64]' <<END
%q = const i8[64,96] WEIGHTS(6144, 128)
%s = const f32[] [0.01]
%t = const f32[] [0.11]
%middle = const u8[] [128]
%zero = const i8[] [$1]
%a = onnx.DequantizeLinear:17 %x, %s, %middle
%w = onnx.DequantizeLinear:17 %q, %s, %zero
%m = onnx.MatMul:17 %a, %w
%r = onnx.QuantizeLinear:17 %m, %t, %middle
%y = onnx.DequantizeLinear:17 %r, %t, %middle
END
    tensor samples/input_0.pb 2 'int(256 * noise())' 4 64
}

test_weights_with_a_zero_point_are_narrowed_for_the_modules() {
    quantised_dense 40
    exits 0 onncc verify model.ir -t gap9 --data samples --min-snr 35 -o bundle
    holds 'any(.layers[]; .macs > 0 and .module != "host")' bundle/report.json
}

test_a_float_result_is_one_exact_lookup() {
    quantised_dense 0
    exits 0 onncc verify model.ir -t gap9 --data samples --min-snr 45 -o bundle
    holds '[.layers[] | select(.module == "host")] | length == 1 and (.[0] | .op == "lookup" and (.reason | test("--integer-io")))' bundle/report.json
}

# The compiler here drops the host's waits, as a fault of ours might.
test_verify_sees_a_layer_that_reads_too_soon() {
    quantised_dense 0
    printf '%s\n' '#!/bin/sh' "sed -i '/gap9_drain(f->state)/d' model.c" 'exec cc "$@"' >careless
    chmod +x careless
    CC=$PWD/careless exits 1 onncc verify model.ir -t gap9 --no-daemon --data samples
    contains err verify.differs
}

test_a_loop_is_estimated_for_each_trip() {
    ir_model '%x: f32[64]' <<'END'
%trips = const i64[] [5000]
%y = onnx.Loop:17 %trips, _, %x {body = graph(%i, %go, %v) {
    %next = onnx.Neg:17 %v
    return %go, %next
}}
END
    exits 0 onncc verify model.ir -t gap9 -o bundle --json
    estimate_is_close
}

build_scenes() {
    local plugin=$top/plugins/gap9
    # shellcheck disable=SC2086 # CFLAGS is a list
    cc $CFLAGS -I"$plugin/runtime" -I"$plugin/sim" -o scene "$top/tests/e2e/gap9_scenes.c" "$plugin"/sim/*.c
    export ASAN_OPTIONS=detect_leaks=0
}

test_the_simulator_stops_what_the_chip_would_get_wrong() {
    build_scenes
    equal "$(./scene landed 8)" 42
    [ "$(./scene early 8)" != 42 ] || fail "data landed before its wait"
    while IFS='|' read -r scene message; do
        # shellcheck disable=SC2086 # a scene and its numbers
        exits 1 ./scene $scene
        contains err "$message"
    done <<'END'
overrun 16|outside the L1 that was planned
counters 8|all sixteen DMA counters
unwaited 8|ends without waiting
undrained 8|before a task has been waited for
from_fc 8|the fabric controller uses the cluster's DMA
stacks 8|the stacks do not fit
from_l2 0 16 8 0|an address outside L1
wide_step 0 16 8 0|out of range
wraps 0 16 8 2|wraps at 32 bits
disabled 0 16 8 0|before it is enabled
half_written 0 16 8 0|not written whole
END
}

# The cycles that GVSoC counts; docs/gap9.md has the table.
test_transfers_and_jobs_take_about_as_long_as_on_gvsoc() {
    build_scenes
    while read -r cycles given; do
        # shellcheck disable=SC2086
        ./scene timed $given >out
        holds ". / $cycles | . > 0.9 and . < 1.1"
    done <<'END'
228 1024
2150 16384
1352 0 16 8 0
1450 0 16 8 2
841 0 16 4 0
680 2 32 8 0
1701 1 32 8 0
END
}

for channels in 128 135 416; do
    run_test "a dense layer of $channels channels" dense_layer "$channels"
done
for seed in $(seq "${GAP9_SEEDS:-16}"); do
    run_test "random layers $seed" random_layers "$seed"
done
for seed in ${GAP9_L3_SEEDS:-1 2 3 4}; do
    run_test "random layers $seed through L3" random_layers_in_the_least_l2 "$seed"
done
run_tests
