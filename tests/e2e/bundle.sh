#!/usr/bin/env bash
# What a bundle promises: its API, its bytes, and care for the folder that it goes in.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

submit() {
    exits 0 onncc submit "$digits/model.onnx" --target x86 "$@"
}

test_the_example_reads_a_seven() {
    for target in reference x86 x86_64-linux-cc; do
        exits 0 onncc run "$digits/model.onnx" -t "$target" --data "$digits/seven" --repeat 3 --json
        equal "$(jq -c '[.outputs[0].largest.index, .latency_ms.min <= .latency_ms.median]' out)" "[7,true]"
    done
}

test_outputs_come_back_in_the_inputs_format() {
    submit -o bundle
    exits 0 onncc run bundle --data "$digits/seven" --out data
    [ ! -e bundle/build ]
    cp "$digits/seven/image.npy" data/
    exits 0 onncc verify "$digits/model.onnx" -t x86 --data data --atol 0
    contains out "the data"
    cp -r "$digits/seven" mine
    refuses 2 usage.overwrite "probabilities.npy" run "$digits/model.onnx" -t faulty -X layer=/0/0.2/Relu --data mine --out mine
    diff -r mine "$digits/seven"
}

test_results_and_bundles_keep_out_of_each_others_way() {
    submit -o bundle
    exits 0 onncc run bundle --data "$digits/seven" --out bundle
    submit -o bundle
    ls bundle/model.c bundle/probabilities.npy
    mkdir data && cp "$digits/seven/image.npy" data/
    refuses 2 usage.output "taken for the expected" verify "$digits/model.onnx" -t x86 --data data --out ./data/
    refuses 2 usage.bundle "is for x86" run bundle -t reference
    exits 2 onncc run bundle -X fuse=false
}

test_damaged_weights_do_not_build() {
    for change in +1 -1 100; do
        submit -o "bundle$change"
        truncate -s "$change" "bundle$change/model.weights"
        refuses 3 bundle.build "has the wrong size" run "bundle$change"
    done
}

test_clang_builds_bundles_too() {
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "the sanitizers are those of the default compiler"
    command -v clang >/dev/null || skip "clang is not installed"
    export CC=clang
    for target in x86 c gap9; do
        exits 0 onncc verify "$digits/model.onnx" -t "$target" --quantize int8 --calibration "$digits/seven"
    done
    exits 0 onncc verify "$digits/model.onnx" -t x86
    test_damaged_weights_do_not_build
}

test_two_models_link_into_one_program() {
    # This builds the kernels three times. x86.sh takes the wider ones through the sanitizers.
    [ -z "${SANITIZER_FLAGS:-}" ] || CFLAGS+=" -UX86_WIDEST -DX86_WIDEST=X86_PORTABLE"
    submit --name first -o first
    exits 0 onncc submit "$top/tests/models/control.ir" -t x86 --name second -o second
    for name in first second; do
        env -i PATH=/usr/bin:/bin CFLAGS="${CFLAGS/-O2/-O0} -std=c99 -pedantic" make -s -C "$name"
    done
    # shellcheck disable=SC2086 # CFLAGS is a list
    cc $CFLAGS -I. -o both "$top/tests/e2e/two_models.c" {first,second}/build/{,runtime/}*.o -pthread -lm
    ./both
    # shellcheck disable=SC2086
    cc $CFLAGS -O0 -fPIC -shared -Ifirst -o libfirst.so first/{,runtime/}*.c -pthread -lm
    # shellcheck disable=SC2086
    cc $CFLAGS -I. -o shared "$top/tests/e2e/two_models.c" ./libfirst.so second/build/libsecond.a -pthread -lm
    ./shared
    if [ -z "${SANITIZER_FLAGS:-}" ]; then
        equal "$(nm -u first/build/libfirst.a | grep -cwE 'malloc|calloc|realloc|free')" 0
        equal "$(size -A first/build/libfirst.a | awk '$1 == ".data" || $1 == ".bss" { n += $2 } END { print n }')" 0
    fi
}

test_the_model_and_the_runtime_have_settings_of_their_own() {
    submit -o bundle
    exits 0 make -n -C bundle MODEL_CFLAGS=-DMINE RUNTIME_LAUNCHER=launcher
    equal "$(awk '/-DMINE/ { print $NF }' out)" model.c
    equal "$(awk '$1 == "launcher" { print $NF }' out | sort)" "$(cd bundle && printf '%s\n' runtime/*.c | sort)"
}

test_the_same_job_gives_the_same_bytes() {
    submit -o one
    mkdir elsewhere && cp "$digits/model.onnx" "elsewhere/other name.onnx"
    (cd elsewhere && exits 0 onncc submit "other name.onnx" -t x86 --no-daemon)
    diff -r one "elsewhere/other name-x86"
    exits 0 onncc run "elsewhere/other name-x86"
}

test_the_report_adds_up() {
    submit -o bundle -vv
    contains err "operators in the model: Conv 2"
    contains err "debug: arena 0 to"
    local macs=$((64 * 16 * 9 + 16 * 16 * 16 * 9 + 640))
    equal "$(jq -c '[.macs, ([.layers[].macs] | add), .memory.weight_bytes]' bundle/report.json)" \
        "[$macs,$macs,$(stat -c %s bundle/model.weights)]"
    equal "$(jq -c '.layers[0] | [.module, .nodes]' bundle/report.json)" '["x86",["/0/0.0/Conv","/0/0.2/Relu"]]'
    exits 0 onncc run bundle -vv
    equal "$(grep -c '^layer ' out)" "$(jq '.layers | length' bundle/report.json)"
}

test_an_estimate_past_63_bits_is_still_over_budget() {
    ir_model '%x: f32[2]' <<END
%n = const i64[] [2000000000]
%y = onnx.Loop:17 %n, _, %x {body = graph(%i, %go, %p) {
  %q = onnx.Loop:17 %n, _, %p {body = graph(%k, %more, %r) { %s = onnx.Sin:17 %r
    return %more, %s }}
  return %go, %q }}
END
    refuses 1 budget.exceeded "cycles: 9223372036854775807" submit model.ir -t gap9 --budget cycles=1M
}

test_a_later_report_may_add_fields_but_not_change_its_schema() {
    onncc submit "$digits/model.onnx" -t reference -o bundle >/dev/null
    cp bundle/report.json first.json
    jq '(., .inputs[], .outputs[], .layers[], .memory) += {novel: [1]}' first.json >bundle/report.json
    exits 0 onncc run bundle
    exits 0 onncc diff first.json bundle/report.json --tolerance 0
    jq '.schema = 2 | .inputs = {}' first.json >bundle/report.json
    refuses 2 usage.bundle "a newer onncc" run bundle
    jq 'del(.schema)' first.json >bundle/report.json
    refuses 2 usage.bundle "is damaged" run bundle
}

test_a_new_bundle_replaces_only_the_old_ones_own_files() {
    submit -o bundle --name old
    echo mine >bundle/notes.txt
    echo "/* mine */" >>bundle/old.h
    submit -o bundle --name new
    equal "$(cd bundle && echo ./*.c)" "./new.c ./new_weights.c"
    contains bundle/old.h mine
    contains bundle/notes.txt mine
    echo "# mine" >>bundle/Makefile
    cp -a bundle before
    refuses 2 usage.overwrite "has been changed" submit "$digits/model.onnx" -t x86 -o bundle
    diff -r bundle before
}

test_other_peoples_files_are_never_overwritten() {
    mkdir project linked target
    echo mine >project/Makefile
    refuses 2 usage.overwrite "did not write it" submit "$digits/model.onnx" -t x86 -o project
    equal "$(ls -A project)" Makefile
    ln -s ../target linked/runtime
    refuses 2 usage.overwrite "in the way" submit "$digits/model.onnx" -t x86 -o linked
    equal "$(ls -A target)" ""
}

test_the_callers_umask_is_the_one_that_counts() {
    (umask 077 && submit -o private)
    (umask 002 && submit -o shared)
    equal "$(stat -c %a private/model.c shared/model.c | xargs)" "600 664"
}

test_names_stay_text() {
    # shellcheck disable=SC2016 # meant literally
    local name='*/ \"%s%n\\ @name@ $(shell false) <script> ??/ \033[2J\n\377'
    onnx model.onnx <<END
ir_version: 8 opset_import { version: 17 }
graph { input { name: "$name" type { tensor_type { elem_type: 1 shape { } } } } output { name: "../$name" }
        node { name: "$name" op_type: "Neg" input: "$name" output: "../$name" } }
END
    exits 0 onncc verify model.onnx -t x86 -o bundle --out results -vv
    jq -e '.layers[0].name | contains("$(shell false) <script>")' bundle/report.json
    equal "$(cat out err | grep -c $'\033')" 0
    equal "$(grep -c 'false) <script' bundle/report.html)" 0
    equal "$(find . -name '*.npy' -printf %h)" ./results
}

test_built_kernels_are_reused_and_checked() {
    export ONNCC_CACHE_DIR=$PWD/cache CFLAGS="-O0 -DX86_WIDEST=X86_SCALAR"
    exits 0 onncc run "$digits/model.onnx" -t x86 -v
    contains err "reused 0 of 9"
    exits 0 onncc run "$digits/model.onnx" -t x86 -v
    contains err "reused 9 of 9"
    truncate -s 100 "$(find cache/objects -type f | head -n 1)"
    exits 0 onncc run "$digits/model.onnx" -t x86 -v
    contains err "reused 8 of 9"
    CC=false refuses 3 bundle.build "does not build" run "$digits/model.onnx" -t x86
}

run_tests
