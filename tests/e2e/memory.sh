#!/usr/bin/env bash
# The memory planner, splitting and budgets. The harness allocates exactly the reported arena, so
# under the sanitizers these runs also prove that no layer leaves it.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# arena MODEL FLAG...: verifies it on c, and prints the arena's size.
arena() {
    exits 0 onncc verify "$1" -t c -o bundle "${@:2}"
    jq .memory.arena_bytes bundle/report.json
}

model() {
    { echo "onncc-ir 1" && with_weights; } >model.ir
}

# find_smallest LEVEL FLAG...: sets $smallest to the budget that a refusal of model.ir names. That one
# and larger ones must work.
find_smallest() {
    local level=$1 budget
    shift
    refuses 1 memory.over-budget "\"$level\" has 8 bytes" inspect model.ir "$@" --budget "$level=8"
    smallest=$(grep -oP -- "--budget $level=\K[0-9]+" err)
    contains err "is $((smallest - 8)) short"
    for budget in $smallest $((smallest + 8)) $((smallest * 33 / 32)) $((smallest * 9 / 8)) $((smallest * 2)); do
        exits 0 onncc inspect model.ir "$@" --budget "$level=$budget" --json
        holds 'all(.memory.levels[]; .used <= .capacity)'
    done
}

test_element_wise_layers_work_in_place() {
    model <<'END'
graph(%x: f32[1000]) {
  %a = exp %x
  %b = neg %a
  %c = sin %b
  %d = add %c, %c
  %y = reduce_add %d {mask = 1}
  return %y
}
END
    equal "$(arena model.ir)" 4000
}

test_a_value_that_is_read_later_is_not_overwritten() {
    model <<'END'
graph(%x: f32[1000]) {
  %a = exp %x
  %alias = reshape %a {shape = [10, 100]}
  %b = neg %a
  %c = reshape %b {shape = [10, 100]}
  %d = mul %c, %alias
  %y = reduce_add %d {mask = 3}
  return %y
}
END
    equal "$(arena model.ir)" 8000
}

test_split_and_concat_need_no_copies() {
    model <<'END'
graph(%x: f32[1,500], %z: f32[1,500]) {
  %a = exp %x
  %b = sin %z
  %joined = onnx.Concat:17 %a, %b, %a {axis = 1}
  %left, %right = onnx.Split:18 %joined {axis = 1, num_outputs = 2}
  %column = reshape %right {shape = [750, 1]}
  %y = matmul %left, %column
  return %y
}
END
    equal "$(arena model.ir)" 6000
}

test_a_part_that_is_changed_later_keeps_its_own_memory() {
    model <<'END'
graph(%x: f32[8]) {
  %a = exp %x
  %b = sin %x
  %joined = concat %a, %b {axis = 0}
  %half = slice %joined {shape = [8], starts = [8], steps = [1]}
  %changed = neg %half
  %again = cos %a
  %first = sort %changed {axis = 0}
  %second = reduce_add %again {mask = 1}
  %y = mul %joined, %second
  return %y, %first
}
END
    arena model.ir
}

test_branches_run_in_the_order_that_needs_least() {
    model <<'END'
graph(%x: f32[1,10]) {
  %u = const f32[10,1000] WEIGHTS(10000, 1)
  %v = const f32[1000,2] WEIGHTS(2000, 1)
  %s = sin %x
  %c = cos %x
  %a = matmul %s, %u
  %b = matmul %c, %u
  %p = matmul %a, %v
  %q = matmul %b, %v
  %y = sub %p, %q
  return %y
}
END
    [ "$(arena model.ir)" -lt 4100 ]
}

check_splitting() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/x.pb 1 '2 * noise() - 1' 3 3 33 20
    local whole least macs layers
    whole=$(arena model.ir "$@")
    macs=$(jq .macs bundle/report.json)
    least=$(arena model.ir "$@" --optimize memory)
    layers=$(jq '.layers | length' bundle/report.json)
    [ $((2 * least)) -lt "$whole" ] || fail "$least is not half of $whole"
    holds "([.layers[].macs] | add) == $macs" bundle/report.json

    [ "$(arena model.ir "$@" --budget arena=$((whole * 3 / 4)))" -gt "$least" ]
    holds "(.layers | length) < $layers / 2 and .memory.levels[0].capacity == $((whole * 3 / 4)) and .memory.arena_bytes <= $((whole * 3 / 4))" bundle/report.json
    equal "$(arena model.ir "$@" --budget arena=1M)" "$whole"

    find_smallest arena -t c "$@"
    [ "$smallest" -le "$least" ]
    refuses 1 memory.over-budget "is 1 short; live at the peak: \"" submit model.ir -t c "$@" --budget arena=$((smallest - 1))
    contains err "--budget arena=$smallest"
    [ "$(arena model.ir "$@" --budget arena="$smallest")" -le "$smallest" ]
}

test_float_layers_split_as_much_as_is_needed() {
    check_splitting
}

test_integer_layers_split_as_much_as_is_needed() {
    check_splitting --quantize int8 --calibration samples
}

test_shuffles_normalisations_and_whole_outputs_stream_too() {
    model <<'END'
graph(%x: f32[2,2,40,6]) {
  %w = const f32[12,2,3,3] WEIGHTS(216, 0.5)
  %c = onnx.Conv:17 %x, %w {pads = [1, 1, 1, 1]}
  %n = onnx.LRN:17 %c {size = 3, alpha = 0.5}
  %r = reshape %n {shape = [2, 3, 4, 40, 6]}
  %t = transpose %r {order = [0, 2, 1, 3, 4]}
  %s = reshape %t {shape = [2, 12, 40, 6]}
  %part = slice %s {shape = [2, 5, 40, 3], starts = [0, 4, 0, 1], steps = [1, 1, 1, 2]}
  %ramp = const f32[40,1] WEIGHTS(40, 1)
  %m = mul %part, %ramp
  %v = const f32[3,5,5,1] WEIGHTS(75, 0.5)
  %y = onnx.Conv:17 %m, %v {strides = [3, 1]}
  return %y, %part
}
END
    [ $((4 * $(arena model.ir --optimize memory))) -lt "$(arena model.ir)" ]
}

# shrinks_by FACTOR: splitting model.ir keeps its results, and divides its arena by more than that.
shrinks_by() {
    local least whole
    least=$(arena model.ir --optimize memory --atol 0.0001)
    whole=$(arena model.ir)
    [ $(($1 * least)) -lt "$whole" ] || fail "$whole bytes became $least"
}

test_padding_before_a_pool_streams_too() {
    model <<'END'
graph(%x: f32[1,2,64,6]) {
  %w = const f32[16,2,3,3] WEIGHTS(288, 0.5)
  %c = onnx.Conv:17 %x, %w
  %pads = const i64[8] [0, 0, 9, 1, 0, 0, 5, 0]
  %p = onnx.Pad:17 %c, %pads
  %m = onnx.MaxPool:17 %p {kernel_shape = [3, 3], strides = [2, 2]}
  %v = const f32[1,16,1,1] WEIGHTS(16, 0.5)
  %y = onnx.Conv:17 %m, %v
  return %y
}
END
    shrinks_by 4
}

test_a_single_row_streams_along_its_width() {
    model <<'END'
graph(%x: f32[1,2,1,200]) {
  %w = const f32[16,2,1,5] WEIGHTS(160, 0.5)
  %c = onnx.Conv:17 %x, %w {pads = [0, 8, 0, 0], dilations = [1, 2]}
  %m = onnx.MaxPool:17 %c {kernel_shape = [1, 2], strides = [1, 2]}
  %v = const f32[1,16,1,3] WEIGHTS(48, 0.5)
  %y = onnx.Conv:17 %m, %v {pads = [0, 1, 0, 1]}
  return %y
}
END
    shrinks_by 4
}

test_a_deep_chain_is_split_from_end_to_end() {
    {
        echo 'graph(%v0: f32[1,1,32,8]) {'
        echo '%w = const f32[16,1,3,1] WEIGHTS(48, 0.5)'
        echo '%u = const f32[1,16,1,1] WEIGHTS(16, 0.5)'
        for i in $(seq 150); do
            echo "%c$i = onnx.Conv:17 %v$((i - 1)), %w {pads = [1, 0, 1, 0]}"
            echo "%v$i = onnx.Conv:17 %c$i, %u"
        done
        echo 'return %v150 }'
    } | model
    exits 0 onncc inspect model.ir -t c --optimize memory --json
    holds '.memory.arena_bytes < 16 * 32 * 8 * 4 / 4'
}

test_a_target_says_that_its_own_layers_are_not_split() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    exits 0 onncc inspect model.ir -t x86 --optimize memory
    contains err "[memory.not-split]"
    refuses 1 memory.over-budget "x86 runs with its own operators are not split" inspect model.ir -t x86 --budget arena=1K
    exits 0 onncc inspect model.ir -t x86 --budget arena=1M
    ! grep -F not-split err || fail "a budget that is met needs no warning"
}

test_a_near_level_takes_what_fits() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    arena model.ir --budget tcm=24KiB
    holds '.memory | .levels[1] == {name: "tcm", used: .levels[1].used, capacity: 24576} and
        .levels[1].used > 16384 and .levels[1].used <= 24576 and .arena_bytes == ([.levels[].used] | add)' bundle/report.json
    cat >moved.c <<'END'
#include <stdlib.h>
#include <string.h>
#include "bundle/model.h"
int main(void)
{
    static float x[MODEL_INPUT_0_ELEMENTS] = {1}, y[2][MODEL_OUTPUT_0_ELEMENTS];
    void *memory[] = {malloc(MODEL_ARENA_BYTES), malloc(MODEL_LEVEL_ARENA_BYTES), malloc(MODEL_LEVEL_TCM_BYTES)};
    model_context context;
    int status = 0;
    for (int moved = 0; moved < 2; moved++) {
        status |= model_init(&context, memory[moved], model_weights);
        status |= moved ? model_set_level(&context, MODEL_LEVEL_TCM, memory[2]) : 0;
        status |= model_run(&context, (const void *[]){x}, (void *[]){y[moved]});
    }
    for (int i = 0; i < 3; i++)
        free(memory[i]);
    return status || y[0][0] == 0 || memcmp(y[0], y[1], sizeof y[0]);
}
END
    make -s -C bundle build/libmodel.a
    # shellcheck disable=SC2086 # the words are the flags
    cc $CFLAGS moved.c bundle/build/libmodel.a -lm -o moved
    ./moved
}

test_each_level_of_a_platform_is_held_to_its_budget() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/x.pb 1 '2 * noise() - 1' 3 3 33 20
    local chip=(-t gap9 --quantize int8 --calibration samples --integer-io --budget L1=4K) streamed resident
    find_smallest L2 "${chip[@]}"
    streamed=$smallest
    find_smallest L2 "${chip[@]}" --budget L3=0
    resident=$smallest
    [ "$streamed" -lt "$resident" ]
    find_smallest L3 "${chip[@]}" --budget L2="$streamed"
    exits 0 onncc verify model.ir "${chip[@]}" --budget L2="$streamed" --budget L3="$smallest"
    exits 0 onncc inspect model.ir "${chip[@]}" --budget L2="$resident" --budget L3=8
    find_smallest arena "${chip[@]}"
    refuses 1 memory.over-budget "weights, inputs and outputs take" inspect model.ir "${chip[@]}" --budget L2=8
}

test_tiles_are_left_as_they_were_scheduled() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/x.pb 1 '2 * noise() - 1' 3 3 33 20
    local chip=(-t gap9 --quantize int8 --calibration samples)
    exits 0 onncc submit model.ir "${chip[@]}" -o plain
    exits 0 onncc submit model.ir "${chip[@]}" --optimize memory -o least
    contains err "[memory.not-split]"
    cmp plain/model.c least/model.c
}

test_a_platform_splits_a_model_that_its_host_runs() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/x.pb 1 '2 * noise() - 1' 3 3 33 20
    local chip=(-t gap9 --quantize int8 --calibration samples --integer-io --budget L1=0)
    find_smallest L2 "${chip[@]}"
    exits 0 onncc inspect model.ir "${chip[@]}" --json
    holds ".memory.levels[0].used > 3 * $smallest / 2"
    exits 0 onncc verify model.ir "${chip[@]}" --budget L2="$smallest"
}

test_a_model_beyond_the_chip_is_not_told_to_raise_a_budget() {
    model <<'END'
graph(%x: f32[1000000]) {
  %y = exp %x
  return %y
}
END
    refuses 1 memory.over-budget "shrink the model: it needs 8000000 bytes of L2" inspect model.ir -t gap9
}

test_bad_budgets_are_named() {
    refuses 2 usage.request 'no memory "sram"' submit "$digits/model.onnx" -t c --budget sram=1K
    refuses 2 usage.request "--optimize cannot" submit "$digits/model.onnx" -t c --optimize size
    for budget in arena arena= arena=-1 arena=12Q; do
        exits 2 onncc submit "$digits/model.onnx" -t c --budget "$budget"
        contains err "such as arena=256K"
    done
}

run_tests
