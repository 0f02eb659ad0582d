#!/usr/bin/env bash
# report.html in a browser. tests/clients/page.py has the checks.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

needs_browser() {
    command -v chromium-headless-shell >/dev/null || skip "Chromium is not installed"
    needs_python json
    unset ONNCC_PLUGIN_PATH
}

test_the_page_draws_every_targets_report() {
    needs_browser
    exits 0 onncc compare "$digits/model.onnx" --calibration "$digits/seven" -o bundles
    echo 'onncc-ir 1 graph(%x: f32[0]) { return %x }' >nothing.ir
    exits 0 onncc submit nothing.ir -t reference -o bundles/nothing
    "$python" -m clients.page facts bundles/*
}

test_names_stay_text() {
    needs_browser
    local name='</script><script>document.title=1</script><!-- <img src=x onerror=\"document.title=2\"> &amp; <marquee> @script@ \342\200\250\377'
    graph model.onnx "node { name: \"$name\" op_type: \"Softmax\" input: \"x\" output: \"$name\" }
        node { name: \"__proto__\" op_type: \"Hardmax\" input: \"$name\" output: \"y\" }"
    exits 0 onncc submit model.onnx -t c -o bundle
    "$python" -m clients.page names bundle
}

test_thousands_of_layers_can_be_searched_sorted_and_zoomed() {
    needs_browser
    awk 'BEGIN {
        print "%w = const f32[4,4] WEIGHTS(16, 1)"
        print "%wide = const f32[4,64] WEIGHTS(256, 1)"
        print "%narrow = const f32[64,4] WEIGHTS(256, 1)"
        for (i = 1; i < 5200; i++) {
            weights = i == 1234 ? "%wide" : i == 1235 ? "%narrow" : "%w"
            print "%v" i " = onnx." (i % 100 ? "MatMul:17 %v" i - 1 ", " weights : "Hardmax:17 %v" i - 1)
        }
        print "%y = onnx.MatMul:17 %v5199, %w"
    }' | ir_model '%v0: f32[1,4]'
    exits 0 onncc submit model.ir -t x86 -o bundle
    "$python" -m clients.page thousands bundle
}

run_tests
