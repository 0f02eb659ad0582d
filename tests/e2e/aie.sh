#!/usr/bin/env bash
# The aie target on its simulator. `verify` fails unless integers equal the interpreter bit for bit.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

int8=(--quantize int8 --calibration samples --min-snr 12)
alone=(-X tune=kernel)

# verifies FLAG...: model.ir, with every product on the array. The simulator's counts go to profile.
verifies() {
    rm -f profile
    ONNCC_AIE_PROFILE=$PWD/profile exits 0 onncc verify model.ir -t aie -o bundle --json "$@"
    holds 'all(.layers[]; .macs == 0 or .module == "aie")' bundle/report.json
    holds '[.memory.levels[1:][] | .used <= .capacity] | all' bundle/report.json
    estimate_is_close
}

schedules() {
    jq -r '.layers[].mapping.schedule // empty' bundle/report.json
}

# Useful MACs for each cycle that the simulator counted in kernels.
rate_is() {
    jq -s "$(jq .macs bundle/report.json) / (map(.cycles * .calls) | add)" profile >rate
    holds "$1" rate
}

network() {
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/input_0.pb 1 '2 * noise() - 1' 1 3 33 20
}

# filter TYPE TAPS: one of Vyasa's image filters.
filter() {
    local dims="1,1,$((15 + $2)),$((255 + $2))"
    ir_model "%x: i$1[$dims]" <<END
%w = const i$1[1,1,$2,$2] WEIGHTS($(($2 * $2)), 3000)
%b = const i32[1] [0]
%y = conv %x, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 0], after = [0, 0]} from Conv "blur"
END
    # shellcheck disable=SC2086 # one word for each dimension
    tensor data/input_0.pb $(($1 == 16 ? 5 : 6)) 'int(60000 * noise()) - 30000' ${dims//,/ }
}

test_a_float_network() {
    network
    verifies
    holds 'any(.layers[]; .module == "aie" and .macs == 0)' bundle/report.json
    exits 0 onncc submit model.ir -t aie -X precision=int16 -o bundle
    contains err "[aie.precision]"
}

test_precisions_widen_an_int8_network() {
    network
    for bits in 16 32; do
        verifies "${int8[@]}" -X precision=int$bits
        equal "$(schedules | grep -vc "data=i$bits weights=i$bits")" 0
    done
}

test_wide_integers_in_three_dimensions() {
    with_weights <"$top/tests/aie/wide.ir" >model.ir
    tensor data/input_0.pb 5 'int(65535 * noise()) - 32767' 2 4 5 9 21
    verifies --data data
    verifies --data data -X buffer=2048 -X cores=3
}

test_products_of_two_computed_tensors() {
    cp "$top/tests/aie/matrices.ir" model.ir
    verifies
    verifies -X buffer=1024 -X cores=2
}

test_int8_attention_fuses_its_scale() {
    ir_model '%a: f32[2,16,24], %b: f32[2,24,16]' <<'END'
%scale = const f32[] [0.0079]
%wider = const f32[] [0.031]
%zero = const i8[] [3]
%qa = onnx.QuantizeLinear:17 %a, %scale, %zero
%qb = onnx.QuantizeLinear:17 %b, %scale, %zero
%y = onnx.QLinearMatMul:17 %qa, %scale, %zero, %qb, %scale, %zero, %wider, %zero
END
    verifies --min-snr 40
    holds 'all(.layers[]; .op != "requantise")' bundle/report.json
}

# A multiplier of 31 bits, one of zero, and offsets that no bias could take.
test_wide_scales_are_fused_exactly() {
    ir_model '%x: i8[9,40]' <<'END'
%w = const i8[40,3] WEIGHTS(120, 127)
%sums = matmul %x, %w {to = "i32"}
%m = const i32[3] [2147483647, 0, -77777]
%o = const i64[3] [-9876543210987, 54321098765432, 1]
%s = const u8[3] [41, 41, 27]
%y = requantise %sums, %m, %o, %s {to = "i8", rounding = "down", zero = 2, min = -100, max = 120}
END
    for precision in auto int32; do
        verifies -X precision=$precision
        holds '[.layers[].module] == ["aie"]' bundle/report.json
    done
    sed -i 's/41, 41, 27/41, 41, 7/' model.ir
    verifies
    holds '.layers[1].reason | test("too far apart")' bundle/report.json
}

test_long_float_filters_of_odd_lengths() {
    ir_model '%x: f32[1,3,400]' <<'END'
%w = const f32[3,1,35] WEIGHTS(105, 0.3)
%each = onnx.Conv:17 %x, %w {group = 3}
%v = const f32[1,3,331] WEIGHTS(993, 0.1)
%y = onnx.Conv:17 %each, %v
END
    verifies
}

test_leftover_taps_of_two_rows_share_a_call() {
    filter 16 3
    verifies --data data "${alone[@]}"
    rate_is '. > 27'
    holds '.stalls == 0 and .spills == 0' profile
    verifies --data data "${alone[@]}" -X strategy=baseline
    rate_is '. > 20 and . < 24'
}

test_32_bits_come_near_the_peak() {
    filter 32 2
    verifies --data data "${alone[@]}"
    rate_is '. > 7.7 and . < 8'
}

test_matrix_products_come_near_the_peak() {
    ir_model '%x: i8[32,128]' <<<'%w = const i8[128,32] WEIGHTS(4096, 127)
        %y = onnx.MatMulInteger:17 %x, %w'
    verifies "${alone[@]}"
    rate_is '. >= 115 and . < 128'
    ir_model '%x: f32[32,32]' <<<'%w = const f32[32,32] WEIGHTS(1024, 1)
        %y = onnx.MatMul:17 %x, %w'
    verifies "${alone[@]}"
    rate_is '. >= 7.2 and . < 8'
}

test_cores_share_a_layer() {
    ir_model '%x: f32[1,8,24,24]' <<<'%w = const f32[32,8,5,5] WEIGHTS(6400, 0.1)
        %y = onnx.Conv:17 %x, %w {pads = [2, 2, 2, 2]}'
    verifies
    one=$(jq .cycles out)
    verifies -X cores=8
    holds ".cycles < $one / 3"
    holds '.target_stats.cores == 8' bundle/report.json
    contains bundle/aie/graph.cpp adf::graph
    # As on every chip, the host's threads are no error, and a profile grows.
    lines=$(wc -l <profile)
    ONNCC_AIE_PROFILE=$PWD/profile exits 0 onncc run bundle --threads 2
    equal "$(wc -l <profile)" $((2 * lines))
    refuses 2 usage.option cores submit model.ir -t aie -X cores=33
}

test_kernels_overflow_into_more_programs() {
    for i in $(seq 12); do
        echo "%w$i = const f32[$((i + 8)),$((i + 7)),3,3] WEIGHTS($(((i + 8) * (i + 7) * 9)), 0.2)"
        echo "%x$i = onnx.Conv:17 %x$((i - 1)), %w$i {pads = [1, 1, 1, 1]}"
    done | sed 's/%x12/%y/' | ir_model '%x0: f32[1,8,6,8]'
    verifies -X cores=32
    contains err "[aie.cores]"
    holds '.target_stats | .programs > 1 and .cores <= 32' bundle/report.json
}

test_long_sums_are_split() {
    ir_model '%x: f32[1,100,5,6], %a: u8[3,700]' <<'END'
%w = const f32[12,100,3,3] WEIGHTS(10800, 0.1)
%b = const f32[12] WEIGHTS(12, 1)
%c = onnx.Conv:17 %x, %w, %b {pads = [1, 1, 1, 1]}
%r = onnx.Relu:17 %c
%v = const i8[700,9] WEIGHTS(6300, 127)
%zero = const u8[] [77]
%y = onnx.MatMulInteger:17 %a, %v, %zero
END
    sed -i 's/return %y/return %r, %y/' model.ir
    verifies -X buffer=1280 -X precision=int32
    holds '[.layers[] | select(.macs > 0)] | length > 4' bundle/report.json
    schedules >pins
    exits 0 onncc submit model.ir -t aie -X buffer=1280 -X precision=int32 -X schedule=pins -o again
    diff -r bundle again
}

test_what_stays_on_the_host_says_why() {
    ir_model '%x: f32[1,2,200], %v: f32[2,2,1]' <<'END'
%c = onnx.Conv:17 %x, %v
%w = const f32[1,2,99] WEIGHTS(198, 1)
%y = onnx.Conv:17 %c, %w
END
    exits 0 onncc verify model.ir -t aie -X buffer=256 -o bundle
    holds '[.layers[].reason] == ["kernels convolve with constant weights", "a tile does not fit the local memory"]' bundle/report.json
}

# Schedules

test_the_reports_schedules_give_the_same_bundle() {
    network
    exits 0 onncc submit model.ir -t aie -o bundle
    { printf '\xef\xbb\xbf# saved on Windows\n\n' && schedules; } | sed 's/$/ \r/' >pins
    exits 0 onncc submit model.ir -t aie -X schedule=pins -o again
    diff -r bundle again
}

plain='data=i16 weights=i16 side=x lanes=x16 layout=c,z,y,x jam=f1,y1,x2 unroll=z1,y3,x3,c1 sweep=data pairs=off reuse=nothing buffers=1'

test_a_pinned_schedule_is_followed() {
    filter 16 3
    echo "blur: $plain tile=f1,y4,x64" >pins
    verifies --data data -X schedule=pins
    equal "$(schedules)" "$(cat pins)"
    holds '.calls == 16 and .period >= 12' profile
}

test_registers_are_carried_from_trip_to_trip() {
    filter 32 2
    for reuse in nothing all; do
        echo "blur: data=i32 weights=i32 side=x lanes=x8 layout=c,z,y,x jam=f1,x1,y2 unroll=z1,y2,x2,c1" \
            "sweep=data pairs=on reuse=$reuse buffers=1" >pins
        verifies --data data -X schedule=pins
        sed -n '/pipelining/,/}/p' bundle/aie/program_0.cc | grep -c '= \*(const' >>loads
    done
    equal "$(xargs <loads)" "7 4"
}

test_a_carried_register_lies_within_its_buffer() {
    ir_model '%x: f32[2,64]' <<<'%w = const f32[64,8] WEIGHTS(512, 1)
        %y = onnx.MatMul:17 %x, %w from MatMul "dense"'
    echo "dense: data=f32 weights=f32 side=x lanes=f8 layout=z,y,x,c jam=f1,y1,x1 unroll=z1,y1,x1,c4" \
        "sweep=data pairs=on reuse=all buffers=1" >pins
    verifies -X schedule=pins
}

test_bad_schedules_are_refused_by_line() {
    filter 16 3
    refuses 2 usage.option "use -X schedule=FILE" submit model.ir -t aie -X schedule=
    while IFS='|' read -r edit cause; do
        printf '# first\nblur: %s\n' "$plain" | sed "2$edit" >pins
        refuses 1 aie.schedule "$cause" submit model.ir -t aie -X schedule=pins
        contains err "pins, line "
    done <<'END'
s/blur/sharpen/|no layer on the array is named "sharpen"
s/blur://|no colon
p|line 2 names the same layer
s/side=x/side=y/|side must be x or z
s/ pairs=off//|pairs is missing
s/$/ speed=high/|"speed" is not a field
s/$/ side=x/|given twice
s/x16/x8/|lanes must be
s/x16/x99999999999/|lanes must be
s/y1,x2/y4,x2/|4 accumulators
s/c,z,y,x/c,z,y,y/|layout must be
s/c,z,y,x/c,z,x,y/|no selection
s/i16/i8/g|do not hold
s/y3,x3/y3,x4/|more taps
s/buffers=1/buffers=2/|nothing for a second buffer
s/$/ tile=f1,y4,x48/|not a multiple
s/$/ tile=f1,y1048576,x1048576/|does not fit
END
}

test_two_bundles_link_into_one_program() {
    ir_model '%x: i8[3,16]' <<<'%w = const i8[16,8] WEIGHTS(128, 127)
        %y = onnx.MatMulInteger:17 %x, %w'
    for name in one sim; do
        exits 0 onncc submit model.ir -t aie --name $name -o $name
        CFLAGS+=" -O0" make -s -C $name build/lib$name.a
    done
    # shellcheck disable=SC2086 # CFLAGS is a list
    cc $CFLAGS -I. -o both "$top/tests/aie/two_models.c" one/build/libone.a sim/build/libsim.a -lm
    ./both
}

random_layers() {
    random_model "$1"
    verifies "${int8[@]}" --integer-io --data samples -X cores=$((1 + $1 % 3))
}

for seed in $(seq "${AIE_SEEDS:-6}"); do
    run_test "random layers $seed" random_layers "$seed"
done
run_tests
