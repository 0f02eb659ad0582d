#!/usr/bin/env bash
# The corpus's quantised models on the AI Engine's simulator.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

on_the_array() {
    simulate aie "$@" --min-snr 30
    holds 'all(.layers[]; .macs == 0 or .module == "aie")' bundle/report.json
}

test_resnet8_is_faster_on_more_cores() {
    on_the_array resnet8_qdq
    one=$(jq .cycles out)
    on_the_array resnet8_qdq -X cores=4
    holds ".cycles < 0.9 * $one"
}

test_a_model_that_is_defined_in_integers_stays_exact() {
    on_the_array match_typed_dscnn
    holds '.fidelity != "quantised"' bundle/report.json
}

test_mlperf_tiny_is_as_accurate_as_on_reference() {
    needs_corpus
    for name in resnet8 dscnn; do
        on_the_array ${name}_qdq
        for target in aie reference; do
            exits 0 onncc verify "$corpus/models/tiny/${name}_f32/model.onnx" -t $target --json --quantize int8 \
                --calibration "$corpus/models/tiny/${name}_f32/test_data_set_0"
            jq '[.layer_snr[].snr_db // empty] | min' out >$target
        done
        holds ". > $(cat reference) - 3" aie
    done
}

run_tests
