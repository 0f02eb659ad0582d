#!/usr/bin/env bash
# The corpus's quantised models on gap9's simulator, whose cycles are the same on every machine.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# simulate FOLDER FLAG...
simulate() {
    exits 0 onncc verify "$1/model.onnx" -t gap9 --data "$1/test_data_set_0" --min-snr 30 -o bundle --json "${@:2}"
    estimate_is_close
}

test_mlperf_tiny_beats_its_limits_and_the_baseline() {
    needs_corpus
    for limit in resnet8:300000 dscnn:220000 vww:600000 autoencoder:80000; do
        simulate "$corpus/models/tiny/${limit%:*}_qdq"
        holds ".cycles <= ${limit#*:}"
        holds 'all(.layers[]; .macs == 0 or .module != "host")' bundle/report.json
        cycles=$(jq .cycles out)
        simulate "$corpus/models/tiny/${limit%:*}_qdq" -X strategy=baseline
        jq "$cycles / .cycles" out >>ratios
    done
    jq -s . ratios >out
    holds 'max <= 1 and (map(log) | add / length | exp) <= 0.75'
}

test_a_small_l2_streams_from_l3() {
    needs_corpus
    simulate "$corpus/models/tiny/vww_qdq" --budget L1=24K --budget L2=96K
    holds '[.layers[].mapping.operands // {} | to_entries[] | select(.value == "L3") | .key] | unique == ["input", "result", "weights"]' bundle/report.json
}

test_keyword_spotting_keeps_its_accuracy() {
    needs_corpus
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "a thousand samples are too slow under the sanitizers"
    local model=$corpus/models/tiny/dscnn_qdq
    exits 0 onncc verify "$model/model.onnx" -t gap9 --data "$model/labelled" --json
    holds '.accuracy | .samples == 1000 and .top1 >= 0.895'
}

if [ -n "${ONNCC_CORPUS:-}" ]; then
    needs_corpus
    for folder in "$corpus"/models/tiny/*/; do
        [[ $folder =~ _(f32|qdq)/ ]] || run_test "$(basename "$folder")" simulate "$folder"
    done
fi
run_tests
