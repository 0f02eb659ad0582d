#!/usr/bin/env bash
# Models that must give the right numbers. Expected outputs come from onnxruntime, or for IR text
# from the interpreter. ONNCC_CORPUS names a folder with more, under models/public and models/tiny.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# matches FOLDER ATOL
matches() {
    for target in reference x86 c; do
        exits 0 onncc verify "$1/model.onnx" -t "$target" --data "$1/test_data_set_0" --atol "$2" --rtol 1e-4 --json
        equal "$(jq -r .oracle out)" data
    done
}

# The text form holds everything: what it prints reads back, prints the same, and runs the same.
survives_as_text() {
    onncc-opt "$1/model.onnx" --origins >printed.ir
    onncc-opt printed.ir --origins | diff - printed.ir
    exits 0 onncc verify printed.ir -t reference --data "$1/test_data_set_0"
}

check_case() {
    matches "$1" 1e-5
    survives_as_text "$1"
}

check_text_model() {
    exits 0 onncc verify "$1" -t x86 --atol 2e-4 --rtol 1e-5 --threads 2
    exits 0 onncc verify "$1" -t c --atol 2e-4 --rtol 1e-5 --optimize memory
}

for folder in "$top"/tests/cases/*/; do
    run_test "$(basename "$folder")" check_case "$folder"
done
for model in "$top"/tests/models/*.ir; do
    run_test "$(basename "$model")" check_text_model "$model"
done
if [ -n "${ONNCC_CORPUS:-}" ]; then
    needs_corpus
    for folder in "$corpus"/models/public/*/ "$corpus"/models/tiny/*_f32/; do
        # onnxruntime differs from itself by more than 1e-4 on basic-pitch.
        [[ $folder == */basic-pitch/ ]] && allowed=1e-3 || allowed=1e-4
        run_test "$(basename "$folder")" matches "$folder" "$allowed"
    done
else
    run_test corpus skip "ONNCC_CORPUS is not set"
fi
run_tests
