#!/usr/bin/env bash
# The diana target on its simulator. `verify` fails unless that equals the interpreter bit for bit.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

int8=(-t diana --quantize int8 --calibration samples --integer-io)

random_layers() {
    random_model "$1"
    exits 0 onncc verify model.ir "${int8[@]}" --budget "L1=$l1_budget" --data samples --min-snr 12 -o bundle --json
    holds '[.memory.levels[] | .used <= .capacity] | all' bundle/report.json
    estimate_is_close
}

# network NAME DIM...
network() {
    with_weights <"$top/tests/networks/$1.ir" >model.ir
    tensor samples/stack.pb 1 '2 * noise() - 1' 4 "${@:2}"
}

# modules FLAG...: verifies the network, and prints who runs its layers, without repeats.
modules() {
    exits 0 onncc verify model.ir "${int8[@]}" -o bundle --json "$@"
    estimate_is_close
    jq -r '.layers[].module' bundle/report.json | uniq | xargs
}

test_awkward_layers_all_run_on_the_array_and_stay_in_l1() {
    network awkward 1 49 20
    equal "$(modules --min-snr 28)" "handover digital handover"
    holds '[.layers[].mapping.operands.result // empty] | .[:-1] | unique == ["L1"]' bundle/report.json
    holds 'any(.layers[]; .reason | test("transposed"))' bundle/report.json
    holds 'any(.diagnostics[]; .id == "quant.recoded" and (.message | test("[0-9] dB")))'
    cp out best.json
    equal "$(modules --min-snr 28 -X strategy=baseline)" "handover digital handover host handover digital handover"
    holds ".cycles > $(jq .cycles best.json)"
    holds 'any(.layers[]; .op == "depthwise") and all(.layers[]; .mapping.operands.result != "L1")' bundle/report.json
}

test_channels_that_are_alike_share_their_weights() {
    network awkward 1 49 20
    exits 0 onncc submit model.ir "${int8[@]}" -o first
    jq 'del(.channels)' first/calibration.json >table.json
    exits 0 onncc verify model.ir -t diana --quantize int8 --calibration table.json --min-snr 28 -o bundle
    holds 'any(.layers[]; .op == "shared depthwise")' bundle/report.json
}

test_a_small_l1_cuts_the_rows() {
    network awkward 1 49 20
    equal "$(modules --min-snr 28 --budget L1=5K)" "handover digital handover"
    holds 'any(.layers[]; .op == "convolution" and .mapping.near.tiles > 2)' bundle/report.json
}

test_the_hosts_layers_fit_between_the_arrays() {
    network float 3 33 20
    modules --min-snr 20 >/dev/null
    holds 'all(.layers[]; .macs == 0 or .module == "digital")' bundle/report.json
    holds 'all(.layers[]; .op != "lookup" or .name != "s3")' bundle/report.json
}

test_a_mixed_network_uses_both_cores() {
    network ternary 3 16 16
    modules --min-snr 25 >/dev/null
    holds '[.layers[] | select(.macs > 500000) | .module] == ["analog", "analog"] and any(.layers[]; .module == "digital")' bundle/report.json
    cp out both.json
    equal "$(modules --min-snr 25 -X analog=never)" "handover digital handover"
    holds ".cycles > $(jq .cycles both.json)"
    modules --min-snr 25 -X analog=always --budget L1=8K >/dev/null
    holds 'any(.layers[]; .module == "analog" and .mapping.near.tiles > 1)' bundle/report.json
}

test_a_small_ternary_layer_is_not_worth_the_conversions() {
    ir_model '%x: f32[1,8,16,16]' <<'END'
%w = const f32[8,8,1,1] WEIGHTS(64, 1.9)
%y = onnx.Conv:17 %x, %w
END
    tensor samples/input_0.pb 1 '2 * noise() - 1' 1 8 16 16
    equal "$(modules --min-snr 30)" "handover digital handover"
    equal "$(modules --min-snr 18 -X analog=always)" "handover analog handover"
}

test_analog_noise_is_seeded() {
    network ternary 3 16 16
    tensor data/input_0.pb 1 '2 * noise() - 1' 1 3 16 16
    for run in "0 1 clean" "300 1 first" "300 1 again" "300 2 other"; do
        read -r noise seed folder <<<"$run"
        exits 0 onncc run model.ir "${int8[@]}" -X "noise=$noise" -X "seed=$seed" --data data --out "$folder"
    done
    cmp {first,again}/output_0.pb
    exits 1 cmp {first,other}/output_0.pb
    exits 1 cmp {first,clean}/output_0.pb
}

test_a_model_in_the_cores_own_arithmetic_is_exact() {
    ir_model '%x: i8[1,5,7,9]' <<'END'
%w = const i8[5,5,3,3] WEIGHTS(225, 128)
%b = const i32[5] WEIGHTS(5, 9000)
%one = const i32[] [1]
%none = const i64[] [0]
%nine = const u8[] [9]
%half = const u8[] [1]
%c = conv %x, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]}
%r = requantise %c, %one, %none, %nine {to = "i8", rounding = "down", zero = 0, min = 0, max = 127}
%d = conv %r, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 2], after = [2, 0]}
%s = requantise %d, %one, %none, %nine {to = "i8", rounding = "down", zero = 0, min = -128, max = 127}
%y = requantise %s, %one, %none, %half, %r, %one {to = "i8", rounding = "down", zero = 0, min = -128, max = 127}
END
    exits 0 onncc verify model.ir -t diana -o bundle --json
    holds '.outputs[0].comparison.max_error == 0 and .diagnostics == []'
    holds '.fidelity == "faithful" and ([.layers[].op] == ["arrange", "convolution", "convolution", "add", "arrange"])' bundle/report.json
}

# between_convolutions DECIBELS NODES: the nodes take %a and %b, and give %m.
between_convolutions() {
    ir_model '%x: f32[1,6,12,12]' <<END
%w = const f32[6,6,3,3] WEIGHTS(324, 0.4)
%v = const f32[6,6,1,1] WEIGHTS(36, 1)
%low = const f32[] [-0.4]
%high = const f32[] [1.5]
%a = onnx.Conv:17 %x, %w {pads = [1, 1, 1, 1]}
%b = onnx.Conv:17 %x, %v
${2//;/$'\n'}
%y = onnx.Conv:17 %m, %w {pads = [1, 1, 1, 1]}
END
    tensor samples/input_0.pb 1 '2 * noise() - 1' 1 6 12 12
    modules --min-snr "$1" >/dev/null
    holds 'all(.layers[]; .module != "host")' bundle/report.json
}

test_a_large_average_is_not_biased_by_its_halvings() {
    ir_model '%x: u8[1,16,32,32]' <<'END'
%step = const f32[] [1]
%fine = const f32[] [0.0625]
%middle = const u8[] [128]
%a = onnx.DequantizeLinear:17 %x, %step, %middle
%m = onnx.GlobalAveragePool:17 %a
%y = onnx.QuantizeLinear:17 %m, %fine, %middle
END
    exits 0 onncc verify model.ir -t diana -o bundle --json
    holds '.outputs[0].comparison.max_error < 5' # three stages that round ties up would add 6
    holds 'all(.layers[]; .module != "host")' bundle/report.json
}

test_two_bit_activations_keep_their_steps() {
    ir_model '%x: i8[1,8,6,6]' <<'END'
%w = const i8[8,8,3,3] WEIGHTS(576, 4)
%b = const i32[8] WEIGHTS(8, 90)
%one = const i32[] [1]
%none = const i64[] [0]
%coarse = const u8[] [9]
%whole = const u8[] [0]
%c = conv %x, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]}
%r = requantise %c, %one, %none, %coarse {to = "i8", rounding = "down", zero = 0, min = -2, max = 1}
%d = conv %r, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]}
%y = requantise %d, %one, %none, %whole {to = "i8", rounding = "down", zero = 0, min = -128, max = 127}
END
    exits 0 onncc verify model.ir -t diana --min-snr 35
}

test_an_integer_model_that_uses_few_steps_keeps_them() {
    ir_model '%x: u8[1,8,6,6]' <<'END'
%w = const i8[8,8,3,3] WEIGHTS(576, 4)
%b = const i32[8] WEIGHTS(8, 90)
%one = const i32[] [1]
%none = const i64[] [0]
%faint = const u8[] [10]
%whole = const u8[] [0]
%c = conv %x, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]}
%r = requantise %c, %one, %none, %faint {to = "u8", rounding = "down", zero = 0, min = 0, max = 255}
%d = conv %r, %w, %b {groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]}
%y = requantise %d, %one, %none, %whole {to = "u8", rounding = "down", zero = 0, min = 0, max = 255}
END
    tensor samples/input_0.pb 2 'int(256 * noise())' 1 8 6 6
    for run in "3" "2 --calibration samples"; do
        read -ra given <<<"$run"
        exits 0 onncc verify model.ir -t diana --data samples --min-snr 35 -o bundle "${given[@]:1}"
        holds "[.layers[] | select(.module == \"handover\")] | length == ${given[0]}" bundle/report.json
    done
}

test_a_residual_of_matrices_stays_in_l1() {
    ir_model '%x: f32[1,50,32]' <<'END'
%w = const f32[32,32] WEIGHTS(1024, 0.3)
%a = onnx.MatMul:17 %x, %w
%b = onnx.MatMul:17 %a, %w
%sum = onnx.Add:17 %a, %b
%y = onnx.MatMul:17 %sum, %w
END
    tensor samples/input_0.pb 1 '2 * noise() - 1' 1 50 32
    equal "$(modules --min-snr 25)" "handover digital handover"
}

test_a_model_far_past_l2_is_refused_before_calibration() {
    ir_model '%x: f32[1,1200]' <<'END'
%row = const f32[1,1000] WEIGHTS(1000, 1)
%column = const f32[1200,1] WEIGHTS(1200, 1)
%w = onnx.Mul:17 %row, %column
%y = onnx.MatMul:17 %x, %w
END
    mkdir samples
    refuses 1 memory.over-budget "at least $((1200000 - 524288)) short" submit model.ir "${int8[@]}"
}

# Filter 0 is far louder than the rest, which leaves them few steps.
uneven_channels() {
    ir_model '%x: i8[1,4,8,8]' <<'END'
%w = const i8[8,4,3,3] WEIGHTS(288, 128)
%v = const i8[8,7,3,3] WEIGHTS(504, 128)
%none = const i8[8,1,3,3] WEIGHTS(72, 1.1)
%u = onnx.Concat:17 %none, %v {axis = 1}
%scales = const f32[8] [0.01, 0.001, 0.001, 0.001, 0.001, 0.001, 0.001, 0.001]
%s = const f32[] [0.01]
%t = const f32[] [0.04]
%zero = const i8[] [0]
%low = const i8[] [-128]
%a = onnx.DequantizeLinear:17 %x, %s
%first = onnx.DequantizeLinear:17 %w, %scales {axis = 0}
%c = onnx.Conv:17 %a, %first {pads = [1, 1, 1, 1]}
%q = onnx.QuantizeLinear:17 %c, %t, %low
%r = onnx.DequantizeLinear:17 %q, %t, %low
%second = onnx.DequantizeLinear:17 %u, %s
%d = onnx.Conv:17 %r, %second {pads = [1, 1, 1, 1]}
%y = onnx.QuantizeLinear:17 %d, %t, %zero
END
    tensor samples/stack.pb 3 'int(256 * noise()) - 128' 16 4 8 8
    tensor data/input_0.pb 3 'i * 89 % 255 - 127' 1 4 8 8
}

test_calibration_improves_a_quantised_model_and_its_table_repeats_it() {
    uneven_channels
    exits 0 onncc verify model.ir -t diana --data data --json
    plain=$(jq '.outputs[0].comparison.snr_db' out)
    exits 0 onncc verify model.ir -t diana --data data --calibration samples -o bundle --json
    holds ".outputs[0].comparison.snr_db > $plain + 2"
    exits 0 onncc submit model.ir -t diana --calibration bundle/calibration.json -o again
    diff -r bundle again
    jq '.channels |= map_values(.lows |= .[1:])' bundle/calibration.json >short.json
    refuses 1 quant.table "one number for each" submit model.ir -t diana --calibration short.json
    refuses 2 usage.request "--quantize int8" submit model.ir -t gap9 --calibration samples
}

test_a_tight_l2_takes_leaner_weights_and_then_is_refused() {
    network awkward 1 49 20
    refuses 1 memory.over-budget "short; code, weights" submit model.ir "${int8[@]}" --budget L2=1K
    least=$(sed -n 's/.*--budget L2=\([0-9]*\).*/\1/p' err)
    contains err "is $((least - 1024)) short"
    modules --min-snr 28 --budget "L2=$least" >/dev/null
    holds 'any(.layers[]; .op == "depthwise" and (.reason | test("do not fit L2")))' bundle/report.json
    refuses 2 usage.request L2 submit model.ir "${int8[@]}" --budget L2=1M
    refuses 1 quant.needed "--quantize int8" submit model.ir -t diana
}

test_the_program_for_the_chip_gives_the_harnesss_cycles() {
    network awkward 1 49 20
    exits 0 onncc submit model.ir "${int8[@]}" -o bundle
    exits 0 make -s -C bundle CFLAGS=-O1
    cc -DDIANA_SIMULATOR -o program bundle/main/{diana_main,once,describe}.c bundle/build/libmodel.a -lm
    exits 0 ./program
    contains out "status 0, $(bundle/build/harness | jq .cycles) cycles"
    exits 2 env -u PULP_SDK_HOME make -s -C bundle diana
    contains err "PULP_SDK_HOME is not set"
}

# The SDK, dory-hal, the stacks and the state take another 38 KiB.
test_the_estimate_of_code_covers_the_real_code() {
    command -v riscv64-unknown-elf-gcc >/dev/null || skip "there is no RISC-V compiler"
    network float 3 33 20
    exits 0 onncc submit model.ir "${int8[@]}" -o bundle
    rm bundle/runtime/sim_*.c
    riscv64-unknown-elf-gcc -O2 -march=rv32imafc -mabi=ilp32f --specs=picolibc.specs -DDIANA_SIMULATOR -c bundle/{model.c,runtime/*.c}
    holds ".memory.code_bytes / ($(riscv64-unknown-elf-size -t ./*.o | awk 'END { print $4 }') + 38912) | . > 1 and . < 1.25" bundle/report.json
}

build_scenes() {
    local plugin=$top/plugins/diana
    # shellcheck disable=SC2086 # CFLAGS is a list
    cc $CFLAGS -Wno-missing-field-initializers -I"$plugin/runtime" -I"$plugin/sim" -o scene "$top/tests/e2e/diana_scenes.c" "$plugin"/sim/*.c -lm
}

test_the_simulator_reads_the_documented_layouts_and_stops_mistakes() {
    build_scenes
    equal "$(./scene convolution)" "$(((0x120 - 30) >> 2)) $((500 + 70 + 224 / 16 + 2 * (6 + 4 + 23)))"
    equal "$(./scene dense)" "38 $((500 + 70 + 768 / 16 + 2 + 23))"
    equal "$(./scene copy)" "42 72"
    equal "$(./scene analog)" "21 $((500 + 72 + 8 * 2 + 18))"
    equal "$(./scene early)" "0 0"
    while IFS='|' read -r scene message; do
        exits 1 ./scene "$scene"
        contains err "$message"
    done <<'END'
large|do not fit L2
disabled|before it is enabled
unwaited|before the last has been waited for
even_filter|no such filter
narrow|not a multiple of 16
unpadded|pass the input's last row
heavy|outside the L1 that was planned
heavy_end|do not fit the weight memory
unconfigured|configuration of another kind
in_place|over its own input
askew|does not start a row of L1
copy_odd|not a word of L2
copy_past|outside the L1 that was planned
analog_cold|before boot_diana
analog_deep|do not fit the analog array
analog_wide|passes 7 bits
END
}

while IFS='|' read -r name decibels nodes; do
    run_test "$name" between_convolutions "$decibels" "$nodes"
done <<'END'
an uneven clamp before padding|28|%m = onnx.Clip:17 %a, %low, %high
a negated Relu|28|%r = onnx.Relu:17 %a;%m = onnx.Neg:17 %r
a clamp after a sum|25|%s = onnx.Add:17 %a, %b;%m = onnx.Clip:17 %s, %low, %high
a clamp on the narrower term|25|%c = onnx.Clip:17 %b, %low, %high;%m = onnx.Sub:17 %a, %c
an average that counts its padding|25|%m = onnx.AveragePool:17 %a {kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1}
an average with two strides|25|%m = onnx.AveragePool:17 %a {kernel_shape = [3, 1], strides = [3, 1]}
END
for seed in $(seq "${DIANA_SEEDS:-10}"); do
    run_test "random layers $seed" random_layers "$seed"
done
run_tests
