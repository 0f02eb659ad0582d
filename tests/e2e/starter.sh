#!/usr/bin/env bash
# `onncc plugin new`, and the guide to writing a backend.
# shellcheck source=tests/e2e/kit_lib.sh
. "$(dirname "$0")/kit_lib.sh"

int8_model=$top/tests/cases/qdq-per-channel/model.onnx

test_the_guide_works_from_an_installed_tree_that_has_moved() {
    make -s -C "$build" install DESTDIR="$PWD/root" >/dev/null
    mv root "moved tree"
    PATH=$(dirname "$(find "$PWD/moved tree" -type f -name onnccd)"):$PATH
    LD_LIBRARY_PATH=$(dirname "$(find "$PWD/moved tree" -name libonncc.so)")
    export LD_LIBRARY_PATH ONNCC_SOCKET=$PWD/socket
    trap 'onncc daemon stop' EXIT
    mkdir empty
    cp "$int8_model" empty/model.onnx
    blocks sh | sed '/^ONNCC_PLUGIN_PATH.*verify/q' >guide
    (cd empty && exits 0 bash -e ../guide && contains out matches && contains out "pattern engine/convolution")
    contains empty/acme/.sdk-path "moved tree"
    exits 0 make -C empty/acme install
    rm -r empty
    exits 0 onncc submit "$int8_model" -t acme --json
    holds '.layer_counts.engine > 0'
}

test_the_guide_s_operators_work() {
    blocks c >relu.c
    blocks sh | sed '1,/^ONNCC_PLUGIN_PATH.*verify/d' >guide
    ln -s "$build" "the build"
    PKG_CONFIG_PATH="$PWD/the build" exits 0 bash -e guide
    contains out "layers f32"
    export ONNCC_PLUGIN_PATH=relu.so
    exits 0 onncc verify "$digits/model.onnx" -t relu -X min-elements=1000 --data "$digits/seven" -o bundle
    equal "$(jq -c '[.target_stats.relus, ([.layers[].module] | unique)]' bundle/report.json)" '[1,["host","relu"]]'
    graph custom.onnx 'node { domain: "example" op_type: "Double" input: "x" output: "y" }'
    exits 0 onncc verify custom.onnx -t relu
    refuses 1 model.unsupported-operator example.Double submit custom.onnx -t x86
}

test_resnet_runs_on_the_engine() {
    needs_corpus
    local folder=$corpus/models/tiny/resnet8_qdq
    exits 0 onncc plugin new acme
    exits 0 make -C acme
    export ONNCC_PLUGIN_PATH=acme
    for bytes in 32K 2K; do
        exits 0 onncc verify "$folder/model.onnx" -t acme --data "$folder/test_data_set_0" \
            --budget scratchpad=$bytes --min-snr 30 -o bundle --json
        holds '[.layers[] | select(.macs > 0) | .module] | length == 10 and unique == ["engine"]' bundle/report.json
        estimate_is_close
    done
}

test_a_missing_sdk_is_named() {
    exits 0 onncc plugin new acme
    rm acme/.sdk-path
    PKG_CONFIG_LIBDIR=$PWD exits 2 make -C acme
    contains err "install onncc's SDK"
}

test_the_compiler_s_side_is_short() {
    exits 0 onncc plugin new acme
    [ "$(cat acme/*.c | wc -l)" -lt 200 ]
}

test_a_name_need_not_be_one_in_c() {
    exits 0 onncc plugin new Big-NPU_2 -o "deep/it's here/"
    contains out "cd deep/it\\'s\\ here/"
    cd "deep/it's here"
    equal "$(grep -ri 'my.chip' .)" ""
    exits 0 make
    ONNCC_PLUGIN_PATH=. exits 0 onncc verify "$int8_model" -t Big-NPU_2 -o bundle
    contains bundle/model.c big_npu_2_convolve
    exits 0 make clean
    [ ! -e Big-NPU_2.so ]
}

test_bad_names_are_refused() {
    for name in 9lives 'two words' ../up a.b _x x- é "$(printf 'n%.0s' {1..33})"; do
        refuses 2 usage.request "cannot name a target" plugin new "$name"
    done
    for name in k Model model-input harness onncc_x; do
        refuses 2 usage.request "would clash" plugin new $name
    done
    for name in gap9 reference x86_64; do
        refuses 2 usage.target "already names the target" plugin new $name
    done
    exits 2 onncc plugin new ""
    equal "$(ls -A)" "$(printf 'err\nout')"
}

test_nothing_is_overwritten() {
    mkdir full hidden empty
    echo mine | tee full/plugin.c hidden/.gitignore >file
    ln -s nowhere link
    for place in full hidden file link; do
        refuses 2 usage.overwrite "$place" plugin new acme -o $place
    done
    equal "$(find full hidden file link | wc -l) $(cat full/plugin.c hidden/.gitignore file | uniq)" "6 mine"
    mkdir empty/.git
    (cd empty && onncc plugin new acme -o . >../out && [ -e Makefile ] && [ -d .git ])
}

test_the_folder_appears_whole_or_not_at_all() {
    mkdir empty
    for place in new empty; do
        (ulimit -f 4 && refuses 2 usage.output "File too large" plugin new acme -o $place)
    done
    equal "$(find . | sort | xargs)" ". ./empty ./err ./out"
}

run_tests
