#!/usr/bin/env bash
# What may become integer code and what may not.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# gives_exactly EXPRESSION NODES: the nodes turn %p, which is each byte i times 3, into these floats.
gives_exactly() {
    ir_model '%x: u8[256,1]' <<END
%f = onnx.Cast:17 %x {to = 1}
%w = const f32[1,1] [3]
%p = onnx.MatMul:17 %f, %w
$2
END
    tensor data/input_0.pb 2 i 256 1
    tensor data/output_0.pb 1 "sprintf(\"%.0f\", $1)" 256 1
    exits 0 onncc verify model.ir -t reference --data data --atol 0
}

test_a_cast_after_a_division_keeps_exact_multiples() {
    for divisor in 3 -3 7 49; do
        gives_exactly "int(3 * i / $divisor)" "%d = const f32[] [$divisor]
            %q = onnx.Div:17 %p, %d
            %i = onnx.Cast:17 %q {to = 6}
            %y = onnx.Cast:17 %i {to = 1}"
    done
}

test_ties_round_to_even() {
    gives_exactly 'int(i / 2) + (i % 4 == 3)' '%d = const f32[] [6]
        %q = onnx.Div:17 %p, %d
        %y = onnx.Round:17 %q'
}

# In f32, 0.7 is a little less, and yet 30 times it is 21.
test_the_floor_of_an_inexact_scale_is_that_of_the_floats() {
    gives_exactly 'int(21 * i / 10)' '%k = const f32[] [0.7]
        %q = onnx.Mul:17 %p, %k
        %y = onnx.Floor:17 %q'
}

test_a_huge_offset_swallows_what_it_is_added_to() {
    gives_exactly 0 '%k = const f32[] [9007199254740992]
        %a = onnx.Add:17 %p, %k
        %s = onnx.Sub:17 %a, %k
        %y = onnx.Floor:17 %s'
}

test_integers_wrap_outside_quantised_layers() {
    gives_exactly '((3 * i + 128) % 256 - 128) * 2^24' '%i = onnx.Cast:17 %p {to = 6}
        %k = const i32[] [16777216]
        %m = onnx.Mul:17 %i, %k
        %y = onnx.Cast:17 %m {to = 1}'
}

test_nan_passes_a_rounding_and_a_clip() {
    ir_model '%x: f32[2,1]' <<'END'
%r = onnx.Round:17 %x
%c = onnx.Clip:10 %r {min = 0.0, max = 255.0}
%w = const f32[1,1] [3]
%y = onnx.MatMul:17 %c, %w
END
    tensor data/input_0.pb 1 'i ? 2.5 : "nan"' 2 1
    tensor data/output_0.pb 1 'i ? 6 : "nan"' 2 1
    exits 0 onncc verify model.ir -t reference --data data --atol 0
}

test_a_sobel_filter_keeps_its_fractions() {
    ir_model '%x: f32[1,1,3,3]' <<'END'
%w = const f32[1,1,3,3] [-1, 0, 1, -2, 0, 2, -1, 0, 1]
%c = onnx.Conv:17 %x, %w
%y = onnx.Floor:17 %c
END
    tensor data/input_0.pb 1 'i % 3 == 2 ? 0.375 : 0' 1 1 3 3
    tensor data/output_0.pb 1 1 1 1 1 1
    exits 0 onncc verify model.ir -t reference --data data --atol 0 --json
    holds '.diagnostics == []'
}

test_the_input_range_can_be_given() {
    ir_model '%x: f32[3,1]' <<'END'
%w = const f32[1,1] [8]
%p = onnx.MatMul:17 %x, %w
%d = const f32[] [32]
%q = onnx.Div:17 %p, %d
%f = onnx.Floor:17 %q
%y = onnx.Clip:10 %f {min = -128.0, max = 127.0}
END
    tensor data/input_0.pb 1 'i == 0 ? -200 : i == 1 ? 3.75 : 300' 3 1
    for case in 'auto -32 1 63' 'unsigned 0 1 63' 'signed -32 1 31' 'float -50 0 75'; do
        read -r range first second third <<<"$case"
        tensor data/output_0.pb 1 "i == 0 ? $first : i == 1 ? $second : $third" 3 1
        exits 0 onncc verify model.ir -t reference --input-range "$range" --data data --atol 0
    done
    refuses 2 usage.request "auto unsigned signed float" submit model.ir -t c --input-range bytes
}

test_a_function_of_moved_bytes_is_a_lookup() {
    for mover in 'MaxPool:17 %d {kernel_shape = [2, 2]}' 'Transpose:17 %d {perm = [0, 2, 3, 1]}' \
        'Slice:9 %d {starts = [1], ends = [3], axes = [2]}' 'Flatten:17 %d' \
        'Pad:10 %d {pads = [0, 0, 1, 1, 0, 0, 1, 1]}' 'ReduceMax:17 %d {axes = [2, 3]}'; do
        ir_model '%x: i8[1,4,8,8]' <<END
%s = const f32[] [0.02]
%z = const i8[] [-5]
%d = onnx.DequantizeLinear:17 %x, %s, %z
%m = onnx.$mover
%t = onnx.Tanh:17 %m
%y = onnx.QuantizeLinear:17 %t, %s, %z
END
        tensor data/input_0.pb 3 'i * 37 % 256 - 128' 1 4 8 8
        exits 0 onncc verify model.ir -t reference --data data --atol 0 -o bundle
        holds '[.layers[].op] | index("lookup") and (index("tanh") | not)' bundle/report.json
    done
}

test_a_dequantised_mask_leaves_the_scores_whole() {
    ir_model '%x: i8[4,4], %m: i8[4]' <<'END'
%s = const f32[] [0.01]
%deep = const f32[] [4e6]
%top = const i8[] [127]
%a = onnx.DequantizeLinear:17 %x, %s
%h = onnx.DequantizeLinear:17 %m, %deep, %top
%p = onnx.MatMul:17 %a, %a
%t = onnx.Add:17 %p, %h
%y = onnx.Softmax:17 %t
END
    tensor data/input_0.pb 3 'i * 37 % 256 - 128' 4 4
    tensor data/input_1.pb 3 'i < 3 ? 127 : -128' 4
    exits 0 onncc verify model.ir -t reference --data data --atol 1e-5
}

# scaled INPUT_SCALE WEIGHT_SCALE: a product in each dialect.
scaled() {
    local constants="%s = const f32[] [$1] %t = const f32[2] [1, $2] %u = const f32[] [1]
        %z = const i8[] [0] %n = const i8[2] [0, 0] %w = const i8[1,2] [3, 0]"
    ir_model '%x: i8[1,1]' <<<"$constants %y = onnx.QLinearMatMul:17 %x, %s, %z, %w, %t, %n, %u, %z"
    mv model.ir operator.ir
    ir_model '%x: i8[1,1]' <<<"$constants %a = onnx.DequantizeLinear:17 %x, %s, %z
        %b = onnx.DequantizeLinear:17 %w, %t, %n
        %y = onnx.MatMul:17 %a, %b"
}

test_bad_scales_of_inputs_and_weights_are_named() {
    for file in model.ir operator.ir; do
        for case in '0 1 0' 'nan 1 nan' '1 nan nan' '1 inf inf'; do
            read -r input weight named <<<"$case"
            scaled "$input" "$weight"
            refuses 1 quant.scale "holds $named" submit "$file" -t reference
        done
        scaled 1 0
        exits 0 onncc verify "$file" -t reference --atol 0
        contains err "[quant.zero-scale]"
    done
}

run_tests
