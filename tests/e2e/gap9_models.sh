#!/usr/bin/env bash
# The corpus's quantised models on gap9's simulator, whose cycles are the same on every machine.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

test_mlperf_tiny_beats_its_limits_and_the_baseline() {
    beats_the_baseline gap9 resnet8:300000 dscnn:220000 vww:600000 autoencoder:80000
}

test_a_small_l2_streams_from_l3() {
    simulate gap9 vww_qdq --min-snr 30 --budget L1=24K --budget L2=96K
    holds '[.layers[].mapping.operands // {} | to_entries[] | select(.value == "L3") | .key] | unique == ["input", "result", "weights"]' bundle/report.json
}

test_keyword_spotting_keeps_its_accuracy() {
    spots_keywords gap9 0.895
}

if [ -n "${ONNCC_CORPUS:-}" ]; then
    needs_corpus
    for folder in "$corpus"/models/tiny/*/; do
        [[ $folder =~ _(f32|qdq)/ ]] || run_test "$(basename "$folder")" simulate gap9 "$(basename "$folder")" --min-snr 30
    done
fi
run_tests
