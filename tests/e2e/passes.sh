#!/usr/bin/env bash
# Each file in tests/passes is a model. Its "# run:" line has the arguments for onncc-opt, and its
# "#|" lines have what that must print. The model must also still compute the same on x86.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

check_pass() {
    # shellcheck disable=SC2046 # the words are the arguments
    onncc-opt "$1" $(sed -n 's/^# run://p' "$1") | sed 1d >printed
    sed -n 's/^#| //p' "$1" | diff - printed
    exits 0 onncc verify "$1" -t x86
}

for model in "$top"/tests/passes/*.ir; do
    run_test "$(basename "$model")" check_pass "$model"
done

test_passes_are_timed_and_dumped() {
    exits 0 onncc-opt "$digits/model.onnx" legalise fold-affine --dump-after legalise -vv
    contains err "# after legalise"
    contains err "pass fold-affine: "
    exits 2 onncc-opt "$digits/model.onnx" fold-affine
    contains err "legalise first"
    exits 0 onncc-opt --list --target x86
    contains out x86-fuse
}

run_tests
