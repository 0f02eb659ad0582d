#!/usr/bin/env bash
# Whatever is wrong with a model or a command line, the user learns the cause and the remedy.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

refuses_model() {
    refuses 1 "$1" "$2" submit model.onnx --target x86
}

test_files_that_are_not_models() {
    refuses_model file.unreadable "No such file"
    mkdir model.onnx
    refuses_model file.unreadable "is a folder"
    rmdir model.onnx && mkfifo model.onnx
    refuses_model file.unreadable "is a pipe"
    rm model.onnx && : >model.onnx
    refuses_model file.damaged "is empty"
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n' >model.onnx
    refuses_model file.lfs-pointer "git lfs pull"
    printf 'PK\003\004rest' >model.onnx
    refuses_model file.not-a-model "torch.onnx.export"
    echo "hello" >model.onnx
    refuses_model file.not-a-model "neither"
    echo 'ir_version: 8' | onnx model.onnx
    refuses_model file.not-a-model "holds no graph"
    head -c 5000 "$digits/model.onnx" >model.onnx
    refuses_model file.damaged "truncated"
    truncate -s 3G model.onnx
    refuses_model file.too-large "2 GiB"
}

test_graphs_that_make_no_sense() {
    graph model.onnx 'node { op_type: "Add" input: ["x", "z"] output: "y" } node { op_type: "Neg" input: "y" output: "z" }'
    refuses_model model.invalid "cycle"
    graph model.onnx 'node { op_type: "Neg" input: "ghost" output: "y" }'
    refuses_model model.invalid 'nothing defines the tensor "ghost"'
    graph model.onnx 'node { op_type: "Neg" input: "x" output: "y" } node { op_type: "Abs" input: "x" output: "y" }'
    refuses_model model.invalid "defined twice"
    graph model.onnx 'node { op_type: "Neg" input: "x\000a" output: "y" }'
    refuses_model file.damaged "NUL"
    graph model.onnx 'node { op_type: "Elu" input: "x" output: "y" attribute { name: "alpha" i: 2 type: 2 } }'
    refuses_model model.invalid '"alpha" has the wrong type'
    graph model.onnx 'initializer { name: "y" data_type: 1 dims: 3 float_data: 1 }'
    refuses_model file.damaged "holds 1 values"
}

test_sizes_past_the_limits() {
    graph model.onnx 'initializer { name: "y" data_type: 1 dims: [4294967296, 4294967296] }'
    refuses_model model.limit "2^34"
    graph model.onnx 'node { op_type: "Neg" input: "x" output: "y" }' \
        'elem_type: 1 shape { dim { dim_value: 9223372036854775807 } dim { dim_value: 4 } }'
    refuses_model model.limit "2^34"
    graph model.onnx 'initializer { name: "s" data_type: 7 dims: 2 int64_data: [4611686018427387904, 2] }
        node { op_type: "Expand" input: ["x", "s"] output: "y" }'
    refuses_model model.invalid "too large"
    local body='output { name: "x" }'
    for _ in $(seq 40); do
        body="node { op_type: \"If\" attribute { name: \"then_branch\" type: 5 g { $body } } }"
    done
    graph model.onnx "$body"
    refuses_model model.limit "nest more than 32"
}

test_a_small_file_does_not_make_a_huge_bundle() {
    graph model.onnx 'initializer { name: "s" data_type: 7 dims: 1 int64_data: 400000000 }
        node { op_type: "ConstantOfShape" input: "s" output: "y" }'
    exits 0 onncc submit model.onnx -t x86 --json
    equal "$(jq .memory.weight_bytes out)" 4
}

test_functions_that_never_end() {
    local functions=""
    for level in $(seq 28); do
        functions+=" functions { domain: \"d\" name: \"f$level\" input: \"a\" output: \"c\"
            node { domain: \"d\" op_type: \"f$((level + 1))\" input: \"a\" output: \"b\" }
            node { domain: \"d\" op_type: \"f$((level + 1))\" input: \"b\" output: \"c\" } }"
    done
    local start='ir_version: 8 opset_import { version: 17 } graph { output { name: "y" }
        input { name: "x" type { tensor_type { elem_type: 1 shape { } } } }
        node { domain: "d" op_type: "f1" input: "x" output: "y" } }'
    onnx model.onnx <<<"$start $functions functions { domain: \"d\" name: \"f29\" input: \"a\" output: \"a\" }"
    refuses_model model.limit "expand to more than"
    onnx model.onnx <<<"$start ${functions//f29/f1}"
    refuses_model model.invalid "calls itself"
}

external() {
    graph inner/model.onnx "initializer { name: \"y\" data_type: 1 dims: 2 data_location: 1
        external_data { key: \"location\" value: \"$1\" } external_data { key: \"offset\" value: \"${2:-0}\" } }"
}

test_external_data_stays_in_the_models_folder() {
    mkdir inner
    printf 12345678 | tee secret >inner/data
    ln -s ../secret inner/link
    for location in ../secret "$PWD/secret" sub/../../secret link ""; do
        external "$location"
        refuses 1 file.external-data "is not inside" submit inner/model.onnx -t x86
    done
    external data 4
    refuses 1 file.damaged "too few" submit inner/model.onnx -t x86
    external data -4
    refuses 1 file.damaged "not a byte count" submit inner/model.onnx -t x86
    external data
    exits 0 onncc submit inner/model.onnx -t x86 --json
    equal "$(jq -r '.reads[1].sha256' out)" "$(sha256sum <inner/data | cut -c1-64)"
}

test_every_blocker_is_listed_at_once() {
    graph model.onnx 'node { name: "one" op_type: "Frob" input: "x" output: "a" }
        node { name: "quiet" op_type: "Neg" input: "a" output: "b" }
        node { name: "two" domain: "acme" op_type: "Twiddle" input: "b" output: "c" }
        node { name: "three" op_type: "Softmax" input: "x" output: "d" attribute { name: "axis" i: 5 type: 2 } }
        node { name: "unused" op_type: "Frob" input: "x" output: "e" }
        node { op_type: "Add" input: ["c", "d"] output: "y" }'
    exits 1 onncc inspect model.onnx --json
    equal "$(jq -r '[.diagnostics[] | select(.remedy) | .node] | join(" ")' out)" "one two three"
    equal "$(jq -c '[.diagnostics[0].operator, .diagnostics[0].opset, .operators.Frob]' out)" '["Frob",17,2]'
}

test_blockers_are_found_in_subgraphs_and_functions() {
    cat >model.ir <<'END'
onncc-ir 1
graph(%x: f32[2], %n: i64[], %c: bool[]) {
  %a = onnx.Loop:17 %n, _, %x {body = graph(%i, %go, %v) {
    %in_loop = acme.One %v
    return %go, %in_loop
  }}
  %b = onnx.If:17 %c {then_branch = graph() {
    %in_then = acme.Two %x
    return %in_then
  }, else_branch = graph() {
    %in_else = acme.Three %x
    return %in_else
  }}
  %y = local.Sum %a, %b
  return %y
}
function local.Sum(%p, %q) {
  %in_function = acme.Four %p, %q
  return %in_function
}
END
    exits 1 onncc inspect model.ir --json
    equal "$(jq -r '[.diagnostics[].node] | join(" ")' out)" "in_loop in_then in_else in_function"
}

test_an_unknown_attribute_is_a_warning() {
    graph model.onnx 'node { op_type: "Relu" input: "x" output: "y" attribute { name: "hint" i: 1 type: 2 } }'
    exits 0 onncc verify model.onnx -t x86
    equal "$(grep -c model.unknown-attribute err)" 1
}

test_open_dimensions() {
    graph model.onnx 'node { op_type: "Neg" input: "x" output: "y" }' \
        'elem_type: 1 shape { dim { dim_param: "batch" } dim { dim_param: "a b" } dim { dim_value: 3 } }'
    refuses_model model.unbound-shape "add --dim 'a b=N'"
    refuses 2 usage.binding 'no input dimension named "c"' submit model.onnx -t x86 --dim c=1
    refuses 2 usage.binding "f32[1,2,4]" submit model.onnx -t x86 --shape x=1x2x4
    exits 0 onncc inspect model.onnx --dim 'a b=5'
    contains err model.batch-assumed
    contains out "y: f32[1,5,3]"
    exits 0 onncc inspect model.onnx --shape x=4x2x3
    contains out "y: f32[4,2,3]"
}

test_an_input_that_decides_a_shape() {
    graph model.onnx 'node { op_type: "ConstantOfShape" input: "x" output: "y" }' 'elem_type: 7 shape { dim { dim_value: 2 } }'
    refuses_model model.dynamic-shape "add --const x=FILE"
    mkdir data
    echo 'dims: 2 data_type: 7 int64_data: [4, 5]' |
        "${PROTOC:-protoc-c}" --proto_path="$top" --encode=onnx.Tensor "$top/schemas/onnx.proto" >data/input_0.pb
    exits 0 onncc inspect model.onnx --const x=data/input_0.pb
    contains out "y: f32[4,5]"
    exits 0 onncc run model.onnx -t x86 --data data
    contains out "y: f32[4,5]"
}

test_data_that_does_not_fit() {
    mkdir data
    refuses 1 data.missing "image.npy" run "$digits/model.onnx" -t x86 --data data
    cp "$digits/seven/probabilities.npy" data/image.npy
    refuses 1 data.mismatch "f32[1,10]" run "$digits/model.onnx" -t x86 --data data
    refuses 2 usage.bundle "no report.json" run data
}

test_an_index_out_of_range_at_run_time() {
    printf 'onncc-ir 1 graph(%%i: i64[4]) { %%c = const i64[] [7]\n %%j = add %%i, %%c\n %%y = gather %%i, %%j\n return %%y }' >model.ir
    for target in reference x86; do
        refuses 1 data.index "out of range" run model.ir -t "$target"
    done
}

test_wrong_usage() {
    cp "$digits/model.onnx" .
    refuses 2 usage.target "reference" submit model.onnx --target z80
    refuses 2 usage.option 'no option "speed"' submit model.onnx -t x86 -X speed=11
    refuses 2 usage.option "true|false" submit model.onnx -t x86 -X fuse=maybe
    refuses 2 usage.request "prefix" submit model.onnx -t x86 --name '1; rm'
    refuses 2 usage.output "Not a directory" submit model.onnx -t x86 -o model.onnx/bundle
    for arguments in "" frob submit "submit model.onnx" "submit a b" "submit a --frob" "status --threads 2" \
        "run a -t x86 --threads 0" "inspect a --dim n" "inspect a --shape x=1xx2" "daemon dance"; do
        # shellcheck disable=SC2086 # the words are the arguments
        exits 2 onncc $arguments
        [ -s err ]
    done
}

run_tests
