#!/usr/bin/env bash
# The nvdla target on its emulator, which refuses a loadable that could hang or race. In int8,
# `verify` fails unless that equals the interpreter bit for bit.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

int8=(--quantize int8 --calibration samples)

# network NAME: model.ir and a sample for it, whose dimensions are the file's first line.
network() {
    with_weights <"$top/tests/nvdla/$1.ir" >model.ir
    # shellcheck disable=SC2046 # one word for each dimension
    tensor samples/input_0.pb 1 '2 * noise() - 0.8' $(sed '1!d; s/#//' model.ir)
}

verified() {
    exits 0 onncc verify model.ir -t nvdla --data samples -o bundle --json "$@"
}

in_every_mode() {
    network "$1"
    verified -X fallback=false --min-snr 45
    for config in nv_full nv_small; do
        verified -X fallback=false -X config=$config "${int8[@]}" --min-snr 22
    done
}

# figure FILTER FLAG...
figure() {
    exits 0 onncc submit model.ir -t nvdla -o bundle "${@:2}"
    jq -r "$1" bundle/report.json
}

test_everything_is_fused_into_the_convolutions() {
    network residual
    local engines='[.layers[] | select(.module == "nvdla") | .reason | sub(";.*"; "")] | unique | join(" | ")'
    equal "$(figure "$engines")" "1 CONV, 1 SDP | 1 CONV, 1 SDP, 1 PDP | 1 CPU | on the fly, in the layer before it"
    equal "$(figure .target_stats.hardware_layers "${int8[@]}" -X config=nv_large)" 13
    equal "$(figure .target_stats.hardware_layers "${int8[@]}" -X fuse=false)" 15
    verified -X fuse=false -X image=false --min-snr 45
}

test_image_mode_is_faster() {
    network residual
    local first='first(.layers[] | select(.macs > 0)).cycles'
    [ $(($(figure "$first") * 4)) -lt "$(figure "$first" -X image=false)" ] || fail "it is not"
}

test_an_image_waits_for_the_convolution_before_it() {
    ir_model '%x: f32[2,3,8,8]' <<'END'
%w = const f32[4,3,3,3] WEIGHTS(108, 0.5)
%y = onnx.Conv:17 %x, %w
END
    exits 0 onncc submit model.ir -t nvdla -o bundle
    exits 0 onncc-nvdla-emu --dry-run --json bundle/model.nvdla
    holds '.layers[0].awaited_by == [2]'
}

test_sdp_ops_are_enabled_in_turn() {
    network residual
    exits 0 onncc submit model.ir -t nvdla -o bundle
    exits 0 onncc-nvdla-emu --dry-run --json bundle/model.nvdla
    # shellcheck disable=SC2016 # jq's variables
    holds '[.layers[] | select(.engine == "SDP")] as $ops | ($ops | length) > 2 and
        all(range(1; $ops | length); . as $i | $ops[$i - 1] | .awaited_by + .enabled_before | index($ops[$i].op))'
}

test_a_batch_reads_a_dense_layers_weights_once() {
    ir_model '%x: f32[40,64]' <<'END'
%w = const f32[64,32] WEIGHTS(2048, 0.2)
%y = onnx.MatMul:17 %x, %w
END
    equal "$(figure '[.layers[] | select(.op == "conv").reason | sub(";.*"; "")][]' -X fallback=false)" "1 CONV, 1 SDP"
}

test_what_halves_cannot_hold_is_scaled_or_left_to_the_host() {
    ir_model '%x: f32[1,16,5,5]' <<'END'
%w = const f32[16,16,1,1] WEIGHTS(256, 0.0000002)
%v = const f32[16,16,1,1] WEIGHTS(256, 3000)
%tiny = onnx.Conv:17 %x, %w
%large = onnx.Conv:17 %tiny, %v
%more = onnx.Conv:17 %large, %v
%unit = onnx.LpNormalization:17 %more {axis = 1}
%y = onnx.Conv:17 %unit, %v
END
    tensor samples/input_0.pb 1 '1000 * noise()' 1 16 5 5
    verified --min-snr 50
}

test_a_model_in_halves_is_calibrated_whole() {
    network residual
    sed -i 's/f32/f16/' model.ir
    tensor samples/input_0.pb 10 '13312 + int(2048 * noise()) + 32768 * (noise() < 0.4)' 1 3 30 26
    verified -X fallback=false --min-snr 45
    verified "${int8[@]}" -X config=nv_small --min-snr 22
    holds 'all(.layers[]; .macs == 0 or .module == "nvdla") and .target_stats.loadables == 1' bundle/report.json
}

test_the_scratch_has_a_budget() {
    network residual
    refuses 1 memory.over-budget "--budget nvdla=$(figure .target_stats.scratch_bytes && rm -r bundle)" submit model.ir -t nvdla --budget nvdla=1K
}

test_groups_are_not_expanded() {
    ir_model '%x: f32[1,128,6,6]' <<'END'
%w = const f32[128,1,3,3] WEIGHTS(1152, 0.5)
%y = onnx.Conv:17 %x, %w {group = 128}
END
    equal "$(figure .target_stats.weight_traffic_bytes)" $((128 * 16 * 9 * 2))
}

test_concatenation_and_splitting_move_nothing() {
    ir_model '%x: f32[1,8,6,6]' <<'END'
%w = const f32[21,8,1,1] WEIGHTS(168, 0.5)
%a = onnx.Conv:17 %x, %w
%b = onnx.Conv:17 %x, %w {pads = [0, 0, 0, 0]}
%j = onnx.Concat:17 %a, %b {axis = 1}
%sizes = const i64[2] [8, 34]
%left, %right = onnx.Split:17 %j, %sizes {axis = 1}
%y = onnx.Conv:17 %left, %w
END
    equal "$(figure .target_stats.hardware_layers)" 6
}

test_the_report_agrees_with_the_emulator() {
    network residual
    verified -X config=nv_small "${int8[@]}"
    exits 0 onncc run bundle --data samples --json
    holds ".cycles == $(jq .estimate.cycles bundle/report.json)"
    exits 0 onncc-nvdla-emu --config nv_small --dry-run --json bundle/model.nvdla
    holds "[.hardware_layers, .traffic_bytes, .cycles] == $(jq -c '.target_stats | [.hardware_layers, .traffic_bytes, .nvdla_cycles]' bundle/report.json)"
}

host_in_the_middle() {
    ir_model '%x: f32[1,8,6,6]' <<'END'
%w = const f32[8,8,1,1] WEIGHTS(64, 0.5)
%a = onnx.Conv:17 %x, %w
%t = onnx.Transpose:17 %a {perm = [0, 1, 3, 2]}
%b = onnx.Conv:17 %t, %w
%y = onnx.Add:17 %a, %b
END
    tensor samples/input_0.pb 1 'noise() - 0.5' 1 8 6 6
}

test_the_host_runs_between_loadables() {
    host_in_the_middle
    verified --min-snr 50
    holds '[.layers[] | select(.module == "host") | .reason] == ["the DLA transposes only among channels"]' bundle/report.json
    [ -s bundle/model.nvdla ] && [ -s bundle/model_1.nvdla ]
    verified "${int8[@]}" -X config=nv_large --min-snr 30
}

test_the_hosts_tail_stays_in_f32() {
    ir_model '%x: f32[1,8,40,40]' <<'END'
%w = const f32[1,8,1,1] WEIGHTS(8, 0.5)
%a = onnx.Conv:17 %x, %w
%rows = const i64[3] [1, 1600, 1]
%r = onnx.Reshape:17 %a, %rows
%y = onnx.Sigmoid:17 %r
END
    equal "$(figure '[.target_stats.loadables, .layers[-1].reason] | join(" ")')" "1 it follows the host's layers, and no product follows it"
}

test_a_network_on_the_host_has_every_counter() {
    network residual
    keys=$(figure '.target_stats | keys | join(" ")')
    ir_model '%x: f32[4]' <<<'%y = exp %x'
    equal "$(figure '.target_stats | with_entries(select(.value == 0)) | keys | join(" ")')" "$keys"
}

test_fallback_can_be_forbidden() {
    host_in_the_middle
    refuses 1 target.fallback "transposes only among channels" submit model.ir -t nvdla -X fallback=false
}

test_only_nv_full_has_halves() {
    network residual
    refuses 1 quant.needed "--quantize int8" submit model.ir -t nvdla -X config=nv_small
    refuses 2 usage.request "does not compute in fp16" submit model.ir -t nvdla -X config=nv_large --quantize fp16
}

test_a_curve_that_no_table_follows_stays_on_the_host() {
    ir_model '%x: f32[1,8,6,6]' <<<'%y = onnx.Exp:17 %x'
    equal "$(figure '.layers[0] | .module + ": " + .reason')" "host: SDP's table cannot follow it within 1% over the range of f16"
}

# As a user of NVIDIA's own tools would: the header packs, and something else runs the loadable.
test_the_header_packs_for_another_runtime() {
    network channels
    verified "${int8[@]}" -X config=nv_small
    make -s -C bundle
    mkdir raw
    cat >packer.c <<'END'
#include "bundle/model.h"
#include <stdio.h>
static float x[MODEL_INPUT_0_ELEMENTS], y[MODEL_OUTPUT_0_ELEMENTS];
static char in[MODEL_NVDLA_INPUT_0_BYTES], out[MODEL_NVDLA_OUTPUT_0_BYTES];
int main(int count, char **arguments) {
    for (int i = 0; i < MODEL_INPUT_0_ELEMENTS; i++) x[i] = (float)(i * 7 % 23) / 12 - 0.8f;
    model_nvdla_pack_input_0(x, in);
    if (count == 2) return !(*arguments[1] == 'x' ? fwrite(x, sizeof x, 1, stdout) : fwrite(in, sizeof in, 1, stdout));
    if (!fread(out, sizeof out, 1, stdin)) return 1;
    model_nvdla_unpack_output_0(out, y);
    return !fwrite(y, sizeof y, 1, stdout);
}
END
    # shellcheck disable=SC2086 # a list of flags
    cc $CFLAGS -o packer packer.c
    ./packer x >raw/input_0.raw && ./packer packed >in.bin
    bundle/build/harness --in raw --out raw
    onncc-nvdla-emu --config nv_small --quiet bundle/model.nvdla in.bin out.bin joined.bin
    ./packer <out.bin | cmp - raw/output_0.raw
    cc -x c++ -std=c++11 -fsyntax-only bundle/model.h || ! command -v c++
    exits 2 make -C bundle board
    contains err "set UMD"
}

test_a_quantised_sum_is_fused_unless_it_must_saturate() {
    needs_corpus
    local model=$corpus/models/tiny/resnet8_qdq
    for layers in false:22 true:25; do
        exits 0 onncc verify "$model/model.onnx" -t nvdla --data "$model/test_data_set_0" --min-snr 30 -X "saturate=${layers%:*}" -o bundle
        holds ".target_stats.hardware_layers == ${layers#*:}" bundle/report.json
    done
}

test_other_dialects_run_on_nv_small() {
    needs_corpus
    for floor in dscnn_qoperator:30 vww_qdq:30 match_typed_vww:200 dory_frontnet:200; do
        local model=$corpus/models/tiny/${floor%:*}
        exits 0 onncc verify "$model/model.onnx" -t nvdla -X config=nv_small --data "$model/test_data_set_0" --min-snr "${floor#*:}"
    done
}

for file in "$top"/tests/nvdla/*.ir; do
    name=$(basename "$file" .ir)
    run_test "$name" in_every_mode "$name"
done
run_tests
