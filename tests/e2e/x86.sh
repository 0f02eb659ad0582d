#!/usr/bin/env bash
# Each model in tests/x86 must compute as the interpreter does, on every set of kernels and without
# fusion, and give the same bytes on any number of threads. Its "# verify:" line may have stricter
# tolerances, and its "# report:" line what must be true of report.json.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

check_model() {
    local tolerances
    cat "$1" "$top/tests/x86/weights.inc" >model.ir
    read -ra tolerances < <(sed -n 's/^# verify: //p' model.ir && echo --atol 2e-4 --rtol 1e-5)
    on_each_x86_level exits 0 onncc verify model.ir -t x86 "${tolerances[@]}" --threads 2
    exits 0 onncc verify model.ir -t x86 "${tolerances[@]}" -X fuse=false -X winograd=false
    exits 0 onncc verify model.ir -t c "${tolerances[@]}" --optimize memory

    exits 0 onncc submit model.ir -t x86 -o bundle
    holds "$(sed -n 's/^# report: //p' model.ir | grep . || echo 'all(.layers[]; .macs == 0 or .module == "x86")')" bundle/report.json
    holds ".macs == $(onncc inspect model.ir --json | jq .macs)" bundle/report.json
    for threads in 1 2 5; do
        MODEL_CFLAGS=-O0 exits 0 onncc run bundle --threads "$threads" --out "$threads"
        diff -r 1 "$threads"
    done
}

for model in "$top"/tests/x86/*.ir; do
    run_test "$(basename "$model" .ir)" check_model "$model"
done
run_tests
