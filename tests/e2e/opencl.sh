#!/usr/bin/env bash
# Each model in tests/opencl must compute as the interpreter does, with the CPU's tiles and with the
# GPU's. PoCL forgives races, so Oclgrind runs the GPU's. A model's "# verify:" line may have other
# tolerances, and its "# report:" line what else must be true of report.json.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

read_model() {
    cat "$1" "$top/tests/x86/weights.inc" >model.ir
    read -ra tolerances < <(sed -n 's/^# verify: //p' model.ir && echo --atol 1e-4 --rtol 1e-5)
}

check_model() {
    needs_opencl
    read_model "$1"
    for tiles in cpu gpu; do
        ONNCC_OPENCL_TILES=$tiles exits 0 onncc verify model.ir -t opencl "${tolerances[@]}" -o bundle
        # The sanitizers see only the host's side, which is the same for both.
        [ -z "${SANITIZER_FLAGS:-}" ] || break
    done
    holds "$(sed -n 's/^# report: //p' model.ir | grep host || echo 'all(.layers[]; .module != "host")')" bundle/report.json
    holds "$(sed -n 's/^# report: //p' model.ir | grep . || echo true)" bundle/report.json
}

has_no_race() {
    local library=/usr/lib/oclgrind/liboclgrind-rt-icd.so
    [ -e $library ] || skip "Oclgrind is not installed"
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "the sanitizers do not see into kernels"
    read_model "$1"
    OCL_ICD_VENDORS=$library ONNCC_OPENCL_DEVICE=Oclgrind ONNCC_OPENCL_TILES=gpu ONNCC_OPENCL_CACHE="" \
        OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_LOG=$PWD/faults \
        exits 0 onncc verify model.ir -t opencl "${tolerances[@]}"
    equal "$(head -n 20 faults)" ""
}

check_case() {
    needs_opencl
    exits 0 onncc verify "$1/model.onnx" -t opencl --data "$1/test_data_set_0" --atol 1e-5 --rtol 1e-4 --json
    holds '.oracle == "data"'
}

test_control_flow_crosses_to_the_device() {
    needs_opencl
    exits 0 onncc verify "$top/tests/models/control.ir" -t opencl --atol 2e-4 --rtol 1e-5
}

test_without_fusion_each_operator_is_a_launch() {
    needs_opencl
    ir_model '%x: f32[3,5]' <<<'%a = exp %x
        %y = sqrt %a'
    exits 0 onncc verify model.ir -t opencl -X fuse=false -o apart
    exits 0 onncc submit model.ir -t opencl -o fused
    equal "$(jq .target_stats.launches apart/report.json fused/report.json | paste -s -d ' ')" "2 1"
}

test_the_report_has_the_devices_buffers() {
    ir_model '%x: f32[64,32]' <<<'%w = const f32[32,48] WEIGHTS(1536, 0.1)
        %y = onnx.MatMul:17 %x, %w'
    exits 0 onncc submit model.ir -t opencl -o bundle
    holds '.memory | [.levels[1:][] | [.name, .used]] == [["opencl_arena", .arena_bytes], ["opencl_weights", 6144]]' bundle/report.json
}

test_a_loop_uploads_only_what_changes() {
    needs_opencl
    ir_model '%x: f32[1,8], %m: f32[8,8], %shift: f32[8]' <<'END'
%trips = const i64[] [100]
%true = const bool[] [1]
%eight = const f32[] [8]
%k = onnx.Tanh:17 %m
%y = onnx.Loop:17 %trips, %true, %x {body = graph(%i, %go, %p) {
  %q = onnx.MatMul:17 %p, %k
  %r = onnx.Add:17 %q, %shift
  %s = onnx.Sin:17 %r
  %t = onnx.Div:17 %s, %eight
  return %go, %t
}}
END
    exits 0 onncc verify model.ir -t opencl -o bundle
    equal "$(jq -c '[.layers[].op | ltrimstr("opencl.")] | sort' bundle/report.json)" '["loop","map","upload","upload"]'
    equal "$(grep -c 'opencl_upload(' bundle/model.c)" 3
}

test_tied_weights_are_packed_once() {
    ir_model '%x: f32[1,32]' <<<'%w = const f32[32,32] WEIGHTS(1024, 1)
        %a = matmul %x, %w
        %y = matmul %a, %w'
    exits 0 onncc inspect model.ir -t opencl --json
    holds '.memory.weight_bytes == 4096'
}

test_the_host_keeps_what_no_kernel_takes() {
    ir_model '%x: u8[1,8,6,6]' <<<'%y = avg_pool %x {window = [2, 2], strides = [2, 2], dilations = [1, 1],
        before = [0, 0], after = [0, 0], counted_before = [0, 0], counted_after = [0, 0]}'
    exits 0 onncc verify model.ir -t opencl
    ir_model '%x: u8[32768,32768]' <<<'%part = slice %x {shape = [4, 8], starts = [0, 0], steps = [1, 1]}
        %y = transpose %part {order = [1, 0]}'
    exits 0 onncc submit model.ir -t opencl -o bundle
    holds 'all(.layers[]; .module == "host")' bundle/report.json
}

test_a_model_cannot_bring_kernels() {
    for node in 'opencl.map %x {kernel = 0}' 'opencl.download %x'; do
        ir_model '%x: f32[4]' <<<"%y = $node"
        refuses 1 model.invalid "own passes" submit model.ir -t opencl
    done
}

for model in "$top"/tests/opencl/*.ir; do
    run_test "$(basename "$model" .ir)" check_model "$model"
    run_test "$(basename "$model" .ir) has no race" has_no_race "$model"
done
if [ -z "${SANITIZER_FLAGS:-}" ]; then
    for folder in "$top"/tests/cases/*/; do
        run_test "$(basename "$folder")" check_case "$folder"
    done
fi
run_tests
