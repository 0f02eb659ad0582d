#!/usr/bin/env bash
# The SDK from a backend author's side.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

test_the_starter_builds_against_an_installed_tree() {
    make -s -C "$build" install DESTDIR="$PWD/root" >/dev/null
    local programs library
    programs=$(dirname "$(find "$PWD/root" -name onnccd)")
    library=$(dirname "$(find "$PWD/root" -name libonncc.so)")
    cp -r "$(find root -name template)" mine
    PKG_CONFIG_PATH=$library/pkgconfig PKG_CONFIG_SYSROOT_DIR=$PWD/root make -s -C mine
    export PATH=$programs:$PATH LD_LIBRARY_PATH=$library ONNCC_PLUGIN_PATH=mine
    exits 0 onncc targets --no-daemon
    contains out x86_64-linux-cc
    contains out "-X min-elements=1..2147483647"
    exits 0 onncc verify "$digits/model.onnx" -t starter -X min-elements=1000 --data "$digits/seven" -o bundle --no-daemon
    equal "$(jq -c '[.target_stats.relus, ([.layers[].module] | unique)]' bundle/report.json)" '[1,["host","starter"]]'
    graph custom.onnx 'node { domain: "starter" op_type: "Double" input: "x" output: "y" }'
    exits 0 onncc verify custom.onnx -t starter --no-daemon
    refuses 1 model.unsupported-operator starter.Double submit custom.onnx -t x86 --no-daemon
}

test_the_library_exports_exactly_the_sdk() {
    diff <(nm -D --defined-only "$build/.libs/libonncc.so" | sed -n 's/.* T \([a-z_]*\).*/\1/p' | sort) \
        <(cat "$top"/plugin-sdk/include/onncc/*.h | grep -oE '\bonncc_[a-z_]+\(' | tr -d '(' |
            grep -vxE 'onncc_plugin_register|onncc_axis_(after|extent)' | sort -u)
    equal "$(nm -D --defined-only "$build/.libs/onncc/x86.so" | awk '{ print $3 }')" onncc_plugin_register
}

test_broken_plugins_are_named_and_harm_no_other() {
    local faulty=$ONNCC_PLUGIN_PATH/faulty.so
    export ONNCC_PLUGIN_PATH=$PWD
    for name in crashing future renamed second; do
        cp "$faulty" "$name.so"
    done
    echo junk >junk.so
    echo 'int nothing;' | cc -shared -fPIC -xc -o empty.so -
    exits 0 onncc targets
    contains err "crashing.so: Aborted"
    contains err "built for ABI 2"
    contains err "junk.so: file too short"
    contains err "does not export onncc_plugin_register"
    contains err "second.so is hidden"
    exits 0 onncc submit "$digits/model.onnx" -t faulty -o found
    exits 0 onncc submit "$digits/model.onnx" -t x86 -o spared
    equal "$(cat err)" ""
    refuses 3 plugin.load Aborted submit "$digits/model.onnx" -t crashing
}

test_retries_are_bounded() {
    exits 0 onncc submit "$digits/model.onnx" -t faulty -X retries=7 --json
    equal "$(jq -c .target_stats out)" '{"rounds":8,"arena_seen":8}'
    refuses 1 pass.retries "after 8 rounds" submit "$digits/model.onnx" -t faulty -X retries=8 -o other
}

test_targets_lists_operators() {
    exits 0 onncc targets x86
    contains out " NonMaxSuppression"
    contains out " x86.window"
}

test_verify_names_the_planted_fault() {
    for layer in /0/0.2/Relu /0/0.6/Relu /1/Softmax; do
        exits 1 onncc verify "$digits/model.onnx" -t faulty -X "layer=$layer" --json
        equal "$(jq -r '.first_divergence.nodes[0]' out)" "$layer"
        contains err "$layer"
    done
}

test_a_reproducer_holds_nothing_of_the_model() {
    cat >model.ir <<'END'
onncc-ir 1
graph(%secret_input: f32[2,3]) {
  %secret_weights = const f32[3] [1234.5, 2345.5, 3456.5]
  %secret_a = exp %secret_input
  %secret_b = add %secret_a, %secret_weights
  %secret_c = sqrt %secret_b
  return %secret_c
}
END
    exits 1 onncc verify model.ir -t faulty -X layer=secret_b --reproducer small.ir
    equal "$(grep -oE 'secret|345|exp|add|sqrt' small.ir)" add
    exits 1 onncc verify small.ir -t faulty -X "layer=$(sed -n 's/^ *%\([0-9]*\):.* = add.*/\1/p' small.ir)"
    exits 0 onncc verify small.ir -t x86
}

test_wrong_expectations_are_not_blamed_on_a_layer() {
    exits 0 onncc run "$digits/model.onnx" -t x86 --out data
    cp "$digits/seven/image.npy" data/
    refuses 1 verify.differs "every layer agrees" verify "$digits/model.onnx" -t x86 --data data
}

run_tests
