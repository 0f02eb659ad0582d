#!/usr/bin/env bash
# Quantised models in, and float models calibrated.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

int8=(--quantize int8 --calibration samples)

network() {
    with_weights <"$top/tests/networks/$1.ir" >model.ir
    tensor samples/stack.pb 1 '2 * noise() - 1' 6 3 33 20
}

test_integers_held_in_floats_are_exact() {
    network held
    for target in reference x86 c; do
        exits 0 onncc verify model.ir -t "$target" --atol 0 -o "$target" --json
        holds '[.outputs[].comparison | .max_error == 0 and .largest > 100] | all'
    done
    holds '[.layers[] | select(.macs > 0 or .op == "div") | .op] == ["packed_conv", "packed_conv", "packed_conv"]' c/report.json
    holds '[.diagnostics[].id] == ["model.illegal-types", "quant.whole-input"]'
}

test_illegal_types_are_read_as_match_means_them() {
    tensor data/input_0.pb 2 '3 - i' 1 2
    tensor data/output_0.pb 3 'i ? 4 : -4' 1 2
    exits 0 onncc verify "$top/tests/networks/typed.ir" -t x86 --data data --atol 0
    contains err "u8 weights are read as i8"
    contains err "read as rounding down"
}

test_sums_that_might_overflow_are_widened() {
    cat >model.ir <<'END'
onncc-ir 1
graph(%x: i16[1,4]) {
  %one = const f32[] [1]
  %q = const i16[4,1] [32767, 32767, 32767, 32767]
  %a = onnx.DequantizeLinear:21 %x, %one
  %w = onnx.DequantizeLinear:21 %q, %one
  %y = onnx.MatMul:21 %a, %w
  return %y
}
END
    tensor data/input_0.pb 5 32767 1 4
    tensor data/output_0.pb 1 '"4294705156"' 1 1
    exits 0 onncc verify model.ir -t c --data data --atol 512
    contains err "[quant.widened]"
}

test_every_method_calibrates_and_every_layer_is_measured() {
    network float
    for method in mse minmax percentile entropy; do
        exits 0 onncc verify model.ir -t x86 "${int8[@]}" --ranges "$method" --min-snr 20 --json
        holds '(.layer_snr | length) >= 10 and ([.layer_snr[].own_snr_db // 99] | min) > 20'
        holds '.worst_layers[0].added_snr_db == ([.layer_snr[].added_snr_db // 99] | min)'
    done
    refuses 1 verify.noisy "noisiest layer" verify model.ir -t x86 "${int8[@]}" --min-snr 90
}

test_a_table_gives_the_same_bundle_and_can_be_edited() {
    network float
    exits 0 onncc submit model.ir -t c "${int8[@]}" -o first
    { printf '\357\273\277' && sed 's/$/\r/' first/calibration.json; } >saved.json
    exits 0 onncc submit model.ir -t c --quantize int8 --calibration saved.json -o second
    diff -r first second
    holds '.tensors.r2.factors | min < 0.9' first/calibration.json

    jq '.tensors.c5.max /= 50' first/calibration.json >clipped.json
    onncc verify model.ir -t c --quantize int8 --calibration clipped.json --json >out 2>err || true
    holds '.worst_layers[0].tensor == "c5"'
    jq '.tensors.x.keep_float = true' first/calibration.json >kept.json
    exits 0 onncc verify model.ir -t c --quantize int8 --calibration kept.json -o kept
    holds '[.layers[] | select(.op == "conv")] | length == 1' kept/report.json

    for edit in 'del(.tensors.c5)@"c5": it is missing' '.tensors.c5.min = 99@no more than its max' \
        '.tensors.other = {}@no tensor "other"' '.tensors.r2.factors[0] = 0@"factors" holds' \
        '.tensors.c5.maks = 1@maks' '.schema = 2@newer onncc'; do
        jq "${edit%@*}" first/calibration.json >bad.json
        refuses 1 quant.table "${edit#*@}" submit model.ir -t c --quantize int8 --calibration bad.json
    done
}

test_samples_may_be_stacked_apart_or_in_folders() {
    network float
    tensor apart/a.pb 1 'sin(i)' 1 3 33 20
    tensor apart/b.pb 11 'sin(i + 1980)' 3 33 20
    tensor stacked.pb 1 'sin(i)' 2 1 3 33 20
    tensor sets/test_data_set_0/input_0.pb 1 'sin(i)' 1 3 33 20
    tensor sets/test_data_set_0/output_0.pb 1 0 1 7
    tensor sets/test_data_set_1/input_0.pb 1 'sin(i + 1980)' 1 3 33 20
    echo notes >apart/README.txt
    for samples in apart stacked.pb sets; do
        exits 0 onncc submit model.ir -t c --quantize int8 --calibration "$samples" -o "$samples.out"
        holds '.samples == 2' "$samples.out/calibration.json"
        cmp apart.out/model.weights "$samples.out/model.weights"
    done
}

test_bad_samples_are_refused_by_name() {
    network float
    mkdir empty
    tensor shape/x.pb 1 0 2 3 20 33
    tensor type/x.pb 3 0 1 3 33 20
    tensor nan/x.pb 1 'i == 2000 ? "nan" : 0' 2 3 33 20
    local submit=(submit model.ir -t x86 --quantize int8)
    refuses 1 quant.samples "empty holds no samples" "${submit[@]}" --calibration empty
    refuses 1 quant.samples "f32[2,3,20,33]" "${submit[@]}" --calibration shape
    refuses 1 quant.samples "i8[1,3,33,20]" "${submit[@]}" --calibration type
    refuses 1 quant.samples "sample 1 of nan/x.pb holds NaN" "${submit[@]}" --calibration nan
    refuses 1 file.unreadable nowhere "${submit[@]}" --calibration nowhere
    refuses 2 usage.request "--calibration DIR" "${submit[@]}"
    refuses 2 usage.request "--quantize int8" submit model.ir -t x86 --calibration samples
    refuses 2 usage.request int4 submit model.ir -t x86 --quantize int4
    tensor zeros/x.pb 1 0 1 3 33 20
    exits 0 onncc submit model.ir -t x86 --quantize int8 --calibration zeros
    contains err 'the tensor "x" is zero on every sample'
}

test_a_dead_filter_is_taken_and_a_zero_scale_is_not() {
    with_weights >model.ir <<'END'
onncc-ir 1
graph(%x: f32[1,3,33,20]) {
  %w = const f32[2,3,1,1] [0, 0, 0, 1, -2, 0.5]
  %b = const f32[2] [0.25, 0]
  %c = onnx.Conv:17 %x, %w, %b
  %v = const f32[1,2,1,1] [4, 1]
  %y = onnx.Conv:17 %c, %v
  return %y
}
END
    tensor samples/x.pb 1 '2 * noise() - 1' 1 3 33 20
    exits 0 onncc verify model.ir -t c "${int8[@]}" --min-snr 35
    graph zero.onnx 'initializer { name: "s" data_type: 1 float_data: 0 }
        node { name: "q" op_type: "QuantizeLinear" input: ["x", "s"] output: "y" }'
    refuses 1 quant.scale 'the scale "s" holds 0' submit zero.onnx -t x86
}

test_integer_io_puts_scales_in_the_header() {
    network float
    exits 0 onncc verify model.ir -t c "${int8[@]}" --integer-io --min-snr 20 -o bundle
    holds '[.inputs[0], .outputs[0] | .type == "i8" and .scale > 0 and .source_type == "f32"] | all' bundle/report.json
    contains bundle/model.h "MODEL_OUTPUT_0_ZERO_POINT (-128)"
    equal "$(cd bundle/runtime && echo ./*.c)" "./integer_pool.c ./move.c ./packed.c ./requantise.c"
}

test_fp16_is_for_targets_that_have_it() {
    network float
    exits 0 onncc verify model.ir -t reference --quantize fp16 --json
    holds '.outputs[0].comparison.snr_db | . > 45 and . < 100'
    refuses 2 usage.request "does not compute in fp16" submit model.ir -t x86 --quantize fp16
}

# The module's arithmetic is read back from the IR, and the result must still be near the source.
test_layers_are_rewritten_into_each_arithmetic() {
    network float
    refuses 1 quant.needed "--quantize int8 --calibration DIR" submit model.ir -t shifter
    for target in shifter:15 narrow:15 wide:25; do
        exits 0 onncc verify model.ir -t "${target%:*}" "${int8[@]}" --integer-io --min-snr "${target#*:}" -o bundle
        holds '[.layers[] | select(.macs > 0) | .module] | unique == ["array", "vector"]' bundle/report.json
    done
    exits 0 onncc submit model.ir -t shifter "${int8[@]}" -o bundle --dump-after partition
    equal "$(grep ' = conv ' err | grep -c 'zero = ' || true)" 0
    contains err "const i32[8,1,1] [1, 1, 1, 1, 1, 1, 1, 1]"
    refuses 1 verify.differs "its own quantised IR" verify model.ir -t shifter "${int8[@]}" -X drift=true
    refuses 3 plugin.misuse "an arithmetic out of range" submit model.ir -t impossible
}

test_labels_give_both_accuracies() {
    echo 'onncc-ir 1 graph(%x: f32["n",3]) { %w = const f32[3,3] [1, 0, 0, 0, 1, 0, 0, 0, 1]
        %y = onnx.MatMul:17 %x, %w
        return %y }' >model.ir
    tensor samples/inputs.pb 1 'i % 3 == int(i / 3) % 3' 4 3
    tensor samples/labels.pb 7 'i' 4
    refuses 1 data.labels "holds 3, but the model has 3 classes" verify model.ir -t c "${int8[@]}" --data samples
    tensor samples/labels.pb 7 'i < 3 ? i : 1' 4
    exits 0 onncc verify model.ir -t c "${int8[@]}" --data samples --json
    holds '.accuracy == {samples: 4, top1: 0.75, source_top1: 0.75}'
}

# Where a model's own floats do not round, its recorded outputs are met exactly.
check_tiny() {
    local exactly=()
    [[ $1 =~ (_qdq|_qoperator|match_dscnn|timeppg)/ ]] || exactly=(--atol 0)
    for target in reference x86; do
        exits 0 onncc verify "$1/model.onnx" -t "$target" --data "$1/test_data_set_0" "${exactly[@]}" --min-snr 30 -o bundle --json
        holds '.oracle == "data"'
    done
    holds '[.layers[] | select(.macs > 0) | .op] | all(. != "conv" and . != "matmul")' bundle/report.json
    equal "$(grep -c x86_floats bundle/model.c)" 0
}

test_keyword_spotting_keeps_its_accuracy() {
    needs_corpus
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "a thousand samples are too slow under the sanitizers"
    local model=$corpus/models/tiny/dscnn_qdq
    exits 0 onncc verify "$model/model.onnx" -t x86 --data "$model/labelled" --json
    holds '.accuracy | .samples == 1000 and .top1 >= 0.899'
}

if [ -n "${ONNCC_CORPUS:-}" ]; then
    needs_corpus
    for folder in "$corpus"/models/tiny/*/; do
        [[ $folder == *_f32/ ]] || run_test "$(basename "$folder")" check_tiny "$folder"
    done
fi
run_tests
