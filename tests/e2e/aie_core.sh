#!/usr/bin/env bash
# The AI Engine's simulator by itself: its intrinsics, what it refuses, and its model of the core.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

aie=$top/plugins/aie
includes=(-I"$aie/isa" -I"$aie/runtime" -I"$aie/sim" -I.)

# build PROGRAM: once for all tests, with AMD's own limit on pipelining.
build() {
    [ ! -e "$scratch/$1" ] || return 0
    mkdir -p "$scratch/objects"
    # shellcheck disable=SC2086 # lists of flags
    for source in "$aie"/isa/*.c "$aie"/sim/*.c; do
        object=$scratch/objects/$(basename "$source" .c).o
        [ -e "$object" ] || cc $CFLAGS "${includes[@]}" -c -o "$object" "$source"
    done
    # shellcheck disable=SC2086
    c++ $CFLAGS -O0 -std=c++17 -DAIE_FOLD_LIMIT=AIE_DEFAULT_FOLD "${includes[@]}" -o "$scratch/$1" \
        "$top/tests/aie/$1.cpp" "$scratch"/objects/*.o
}

# timed FILTER SCENE [PLACEMENT]
timed() {
    build scenes
    rm -f profile
    ONNCC_AIE_PROFILE=profile exits 0 "$scratch/scenes" "${@:2}"
    holds "$1" profile
}

# stops CAUSE SCENE [PLACEMENT]
stops() {
    build scenes
    exits 1 "$scratch/scenes" "${@:2}"
    contains err "$1"
}

test_published_calls_select_what_they_should() {
    needs_corpus
    # The last row is the first with another start, and must not agree.
    { cat "$corpus/aie/shuffle-vectors.tsv" && awk 'BEGIN { FS = OFS = "\t" } NR == 2 { $8++; print }' "$corpus/aie/shuffle-vectors.tsv"; } |
        awk -f "$top/tests/aie/vectors.awk" >rows.inc
    build vectors
    equal "$("$scratch/vectors" | xargs)" "$(seq -f v%02g 35 | xargs)"
}

test_published_timings() {
    timed '.period == 16' one_window
    timed '.period == 8 and .stalls == 0' two_windows
    timed '.period == 8' interleaved_loads
    timed '.period == 1 and .cycles >= 88 and .cycles <= 99' lane_by_lane
    timed '.period == 16' one_float_sum
    timed '.period == 8' two_float_sums
}

test_banks_spills_constants_and_branches_are_charged() {
    timed '.stalls == 64' lane_by_lane same_bank
    timed '.period == 12 and .spills == 0' four_sums
    timed '.period > 24 and .spills > 0' six_sums
    timed '.period > 48' many_configurations
    timed '.period >= 64 + 8' long_body
    timed '.cycles >= 8 * (64 + 14 + 6)' nested_loops
}

test_rounding_and_saturation() {
    timed . roundings
    equal "$(paste -sd/ out)" "2 -3 3 2 2/3 -2 4 3 3/3 -2 4 2 3/2 -3 3 2 3/3 -3 4 2 3/2 -2 3 2 3/2 -2 4 2 3/3 -3 3 2 3"
    timed . saturation
    equal "$(paste -sd/ out)" "127 -128 127 44 -1/127 127 -128 127 -1/127 127 -128 127 -2"
}

test_illegal_parameters_stop_it() {
    timed . legal_bytes
    for scene in start_in_a_word step_in_a_word odd_zstart odd_xstart; do
        stops "whole number of words" $scene
    done
    stops "six bits" long_step
    stops "above 3" large_digit
    stops "zstart is not from" late_zstart
    stops "zstart is not from" late_float_zstart
    stops "zstart is not a constant" moving_zstart
    stops "neither 512 nor 1024" narrow_x
    stops "from -1 to 62" long_shift
    stops "no such part" no_such_part
    stops chess_loop_range broken_promise
}

test_illegal_use_of_memory_stops_it() {
    timed . aligned_load
    stops "not aligned" misaligned_load
    stops "passes the end" load_past_the_end
    stops undefined undefined_store
    stops "program memory" huge_body
    stops deadlock starved
    stops overlap aligned_load overlapping
    stops reach aligned_load out_of_reach
    stops "does not fit its module" aligned_load past_its_module
}

run_tests
