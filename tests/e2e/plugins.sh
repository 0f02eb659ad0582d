#!/usr/bin/env bash
# Finding and loading plugins, and the core's defences against those that go wrong.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# plugin FILE BODY [FLAG...]: a plugin whose entry point has that body.
plugin() {
    printf '#include <onncc/onncc.h>\nint absent(void), onncc_novel(void);
        #define ADD(name) onncc_target_add(registry, name, 0, "")
        int onncc_plugin_register(onncc_registry *registry) { %s; return ONNCC_ABI_VERSION; }\n' "$2" |
        cc -shared -fPIC -I"$top/plugin-sdk/include" -o "$1" -xc - -xnone "${@:3}"
}

# is_reported FILE CAUSE: in one line of err.
is_reported() {
    grep -F -- "/$1" err | grep -qF -- "$2" || fail "$1 is not reported as \"$2\": $(cat err)"
}

# The bundled targets and the sound plugin in this folder are listed, and work without a word.
others_are_unharmed() {
    plugin sound.so 'ADD("sound")'
    export ONNCC_PLUGIN_PATH=$PWD
    for target in sound c; do
        exits 0 onncc submit "$digits/model.onnx" -t $target -o "$target-bundle"
        equal "$(cat err)" ""
    done
    exits 0 onncc targets
    contains out "sound "
    contains out x86_64-linux-cc
}

test_a_newer_abi_is_named() {
    plugin future.so 'ADD("bad name"); return ONNCC_ABI_VERSION + 1'
    plugin careless.so 'ADD("careless"); return 0'
    mkdir next
    echo 'ONNCC_99 { global: onncc_novel; };' >next/map
    for soname in "$(basename "$build"/.libs/libonncc.so.?)" libonncc.so.99; do
        echo 'int onncc_novel(void) { return 0; }' |
            cc -shared -fPIC -Wl,-soname,"$soname",--version-script=next/map -o next/libonncc.so -xc -
        plugin "needs-${soname##*.}.so" 'onncc_novel()' -Lnext -lonncc
    done
    others_are_unharmed
    is_reported future.so "built for ABI 2, and this onncc has ABI 1"
    is_reported careless.so "built for ABI 0"
    is_reported needs-1.so "needs the ABI of ONNCC_99"
    is_reported needs-99.so "needs the ABI of libonncc.so.99"
    equal "$(grep -c '\[plugin' err) $(grep -c 'upgrade onncc' err)" "4 3"
    refuses 3 plugin.load "built for ABI 2" submit "$digits/model.onnx" -t future
}

test_a_missing_symbol_or_library_is_named() {
    plugin undefined.so 'absent()'
    echo 'int nothing;' | cc -shared -fPIC -xc -o entryless.so -
    mkdir gone
    echo 'int absent(void) { return 0; }' | cc -shared -fPIC -xc -o gone/libvendor.so -
    plugin dependent.so 'absent()' -Lgone -lvendor
    plugin idle.so ''
    others_are_unharmed
    is_reported undefined.so "undefined symbol absent"
    is_reported entryless.so "does not export onncc_plugin_register"
    is_reported dependent.so "the library libvendor.so, which is missing"
    is_reported idle.so "declares no target"
}

test_a_truncated_file_is_named() {
    local whole=$build/.libs/onncc/c.so size lengths
    size=$(stat -c %s "$whole")
    lengths="0 1 3 4 19 63 64 65 120 $(seq 200 $((size / 40)) $((size - 2))) $((size - 1))"
    for length in $lengths; do
        head -c "$length" "$whole" >"cut-$length.so"
    done
    others_are_unharmed
    for length in $lengths; do
        is_reported "cut-$length.so" "it is truncated, after $length "
    done
    # It does not hide the installed one, and is not passed over in silence.
    mv cut-200.so c.so
    exits 0 onncc submit "$digits/model.onnx" -t c -o c-bundle
    is_reported c.so truncated
}

test_a_foreign_file_is_named() {
    plugin foreign.so 'ADD("foreign")'
    cp foreign.so narrow.so
    printf '\363\0' | dd of=foreign.so bs=1 seek=18 conv=notrunc status=none
    printf '\1' | dd of=narrow.so bs=1 seek=4 conv=notrunc status=none
    echo 'int nothing;' | cc -c -xc -o object.so -
    echo junk >junk.so
    mkdir folder.so
    mkfifo pipe.so
    ln -s nowhere dangling.so
    cp "$ONNCC_PLUGIN_PATH/faulty.so" crashing.so
    others_are_unharmed
    is_reported foreign.so "built for 64-bit RISC-V, and onncc for"
    is_reported narrow.so "built for 32-bit"
    is_reported object.so "not a shared object"
    is_reported junk.so "not an ELF file"
    is_reported folder.so "not a plain file"
    is_reported pipe.so "not a plain file"
    is_reported dangling.so "No such file"
    is_reported crashing.so Aborted
    refuses 3 plugin.load Aborted submit "$digits/model.onnx" -t crashing
}

test_a_duplicate_name_is_named() {
    plugin first.so 'ADD("twin")'
    plugin second.so 'ADD("twin"); ADD("single")'
    plugin twice.so 'ADD("echo"); ADD("echo")'
    plugin usurper.so 'ADD("c"); ADD("reference")'
    others_are_unharmed
    contains err "duplicate target name: twin of $PWD/second.so is hidden by the one of $PWD/first.so"
    is_reported twice.so "duplicate target name echo"
    is_reported usurper.so "c of $PWD/usurper.so is hidden by the one of $build/.libs/onncc/c.so"
    is_reported usurper.so "hidden by the one of onncc itself"
    exits 0 onncc submit "$digits/model.onnx" -t single
    # A file that is on the path itself comes first, and one that is reached twice is no duplicate.
    ONNCC_PLUGIN_PATH=usurper.so:$build/.libs/onncc exits 0 onncc targets c --json
    holds '.targets[] | select(.name == "c") | .plugin == "./usurper.so"'
    equal "$(grep -c plugin.duplicate err)" 2
    ONNCC_PLUGIN_PATH=usurper.so refuses 2 usage.option 'no option "cpu"' submit "$digits/model.onnx" -t c -X cpu=native
}

test_the_current_folder_is_never_searched() {
    plugin here.so 'ADD("here")'
    ONNCC_PLUGIN_PATH=: refuses 2 usage.target ONNCC_PLUGIN_PATH submit "$digits/model.onnx" -t here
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
