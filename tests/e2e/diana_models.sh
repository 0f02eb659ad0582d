#!/usr/bin/env bash
# The corpus's quantised models on diana's simulator, whose cycles are the same on every machine.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

test_mlperf_tiny_beats_its_limits_and_the_baseline() {
    beats_the_baseline diana resnet8:200000 dscnn:450000 vww:1200000 autoencoder:90000
}

test_keyword_spotting_keeps_its_accuracy() {
    spots_keywords diana 0.89
}

test_a_model_too_large_for_l2_is_refused() {
    needs_corpus
    refuses 1 memory.over-budget "short; code, weights" submit "$corpus/models/tiny/match_mobilenet_025_128/model.onnx" -t diana --input-range unsigned
}

for name in match_{dscnn,maupiti_cnn,timeppg_small,typed_{autoencoder,dscnn,vww}}; do
    run_test "$name" simulate diana "$name" --input-range unsigned
done
run_tests
