#!/usr/bin/env bash
# Float models and data that calibration could quietly get wrong.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

int8=(--quantize int8 --calibration samples)

# between_products NODES: the nodes make %b from %a, which is a product.
between_products() {
    ir_model "%x: f32[8,8]${2:+, $2}" <<END
%w = const f32[8,8] WEIGHTS(64, 0.7)
%v = const f32[8,8] WEIGHTS(64, 0.7)
%a = onnx.MatMul:17 %x, %w
$1
%y = onnx.MatMul:17 %b, %v
END
    tensor samples/input_0.pb 1 '2 * noise() - 1' 16 8 8
}

test_a_constant_mask_does_not_blunt_a_softmax() {
    for hidden in -100 -900 -9999 -1e4 -1e9 -3.4028235e38 -inf; do
        between_products "%m = const f32[8] [0, 0, 0, 0, 0, $hidden, $hidden, $hidden]
            %s = onnx.Add:17 %a, %m
            %t = onnx.Unsqueeze:11 %s {axes = [0]}
            %b = onnx.Softmax:17 %t"
        exits 0 onncc verify model.ir -t reference "${int8[@]}" --min-snr 30 --json
        holds '.worst_layers[0].added_snr_db > 25'
    done
}

test_a_mask_from_an_input_does_not_blunt_a_softmax() {
    for hidden in -1e4 -1e9 -3.4028235e38; do
        between_products "%k = const f32[] [$hidden]
            %h = onnx.Mul:17 %m, %k
            %s = onnx.Add:17 %a, %h
            %b = onnx.Softmax:17 %s" '%m: f32[8]'
        tensor samples/input_1.pb 1 'i % 8 > 4' 16 8
        exits 0 onncc verify model.ir -t reference "${int8[@]}" --integer-io --min-snr 30
        between_products '%s = onnx.Add:17 %a, %m
            %b = onnx.Softmax:17 %s' '%m: f32[8]'
        tensor samples/input_1.pb 1 "i % 8 > 4 ? \"$hidden\" : 0" 16 8
        exits 0 onncc verify model.ir -t reference "${int8[@]}" --integer-io --min-snr 30
    done
}

# Squares come near zero, where a byte's first step would hide most of each function.
test_steep_functions_stay_in_floating_point() {
    for function in 'Log:17 %e' 'Sqrt:17 %e' 'Reciprocal:17 %e' 'Pow:17 %e, %third'; do
        between_products "%tiny = const f32[] [0.001]
            %third = const f32[] [0.3]
            %u = const f32[8,8] [$(seq 0 63 | awk '{ printf "%s%d", (NR > 1 ? ", " : ""), $1 % 9 == 0 }')]
            %s = onnx.Mul:17 %a, %a
            %p = onnx.MatMul:17 %s, %u
            %e = onnx.Add:17 %p, %tiny
            %b = onnx.$function"
        exits 0 onncc submit model.ir -t reference "${int8[@]}" -o bundle
        holds '[.layers[].op | select(. == "lookup")] | length == 1' bundle/report.json
        holds '.tensors | has("p") or has("e") | not' bundle/calibration.json
    done
    between_products '%b = onnx.Softsign:17 %a'
    exits 0 onncc verify model.ir -t reference "${int8[@]}" --min-snr 30 -o bundle
    holds '[.layers[].op] | index("lookup")' bundle/report.json
}

test_a_logarithm_reads_floats_where_a_product_reads_bytes() {
    between_products '%tiny = const f32[] [1e-6]
        %m = onnx.Abs:17 %x
        %t = onnx.Transpose:17 %m
        %e = onnx.Add:17 %t, %tiny
        %l = onnx.Log:17 %e
        %p = onnx.MatMul:17 %t, %w
        %b = onnx.Sum:17 %l, %p, %a'
    tensor samples/input_0.pb 1 'noise() ^ 6 + 1e-4' 16 8 8
    exits 0 onncc verify model.ir -t reference "${int8[@]}" --min-snr 35
    exits 0 onncc submit model.ir -t c "${int8[@]}" -o packed
    holds '[.layers[] | select(.macs > 0) | .op] | unique == ["packed_conv"]' packed/report.json
}

# The difference of two near numbers is computed well, and yet is where the signal is lost.
test_the_worst_layer_may_only_magnify_noise() {
    ir_model '%x: f32[64,2]' <<'END'
%w = const f32[2,2] [1, 1, 0, 0.02]
%a = onnx.MatMul:17 %x, %w
%v = const f32[2,1] [1, -1]
%difference = onnx.MatMul:17 %a, %v
%u = const f32[1,1] [2]
%y = onnx.MatMul:17 %difference, %u
END
    tensor samples/x.pb 1 '2 * noise() - 1' 64 2
    exits 0 onncc verify model.ir -t reference "${int8[@]}" --min-snr 0 --json
    holds '.worst_layers[0] | .tensor == "difference" and .own_snr_db - .added_snr_db > 3'
}

test_a_table_holds_only_f32() {
    between_products '%b = onnx.Relu:17 %a'
    exits 0 onncc submit model.ir -t c "${int8[@]}" --ranges percentile -o first
    jq '.tensors[] |= (.min *= 1 + 1e-8 | .max *= 1 + 1e-8)' first/calibration.json >nudged.json
    exits 0 onncc submit model.ir -t c --quantize int8 --calibration nudged.json -o second
    diff -r first second
}

test_samples_of_a_batched_input_keep_its_shape() {
    between_products '%b = onnx.Relu:17 %a'
    for shape in '2 8 8' '16 8' '2 1 8 8'; do
        read -ra dims <<<"$shape"
        tensor good.pb 1 'noise()' "${dims[@]}"
        exits 0 onncc submit model.ir -t c --quantize int8 --calibration good.pb -o bundle
        holds '.samples == 2' bundle/calibration.json
    done
    rm -r bundle
    for shape in '4 2 8' '8 3 8' '2 2 8 8' '12 8' 64; do
        read -ra dims <<<"$shape"
        tensor bad.pb 1 'noise()' "${dims[@]}"
        refuses 1 quant.samples "f32[${shape// /,}]" submit model.ir -t c --quantize int8 --calibration bad.pb
    done
}

test_mistaken_calibration_gets_a_hint() {
    between_products '%b = onnx.Relu:17 %a'
    local submit=(submit model.ir -t c --quantize int8 --calibration)
    exits 0 onncc "${submit[@]}" samples -o plain
    exits 0 onncc "${submit[@]}" samples --integer-io -o bytes
    mkdir packed
    echo PK >packed/all.npz
    tensor huge.pb 1 '"1e31"' 8 8
    refuses 1 quant.table "made without --integer-io" "${submit[@]}" plain/calibration.json --integer-io
    refuses 1 quant.table "made with --integer-io" "${submit[@]}" bytes/calibration.json
    refuses 2 usage.request "leave out --ranges" "${submit[@]}" plain/calibration.json --ranges minmax
    refuses 2 usage.request "--calibration plain/calibration.json" "${submit[@]}" plain
    refuses 1 quant.samples "unzip packed/all.npz" "${submit[@]}" packed/all.npz
    refuses 1 quant.samples "unzip packed/all.npz" "${submit[@]}" packed
    refuses 1 quant.range "reaches 1e+31" "${submit[@]}" huge.pb
}

run_tests
