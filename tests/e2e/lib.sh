# shellcheck shell=bash
# Sourced by each end-to-end script, which defines functions named test_* and calls run_tests.
# Each test runs in a folder of its own, and fails at its first failing command. The output is TAP.
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${TOP_BUILDDIR:-$top/build}
# shellcheck disable=SC2034 # for the scripts
digits=$top/examples/digits
scratch=$(mktemp -d /tmp/onncc-test.XXXXXX)
trap 'onncc daemon stop >/dev/null; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

export PATH=$build:$PATH
export ONNCC_SOCKET=$scratch/socket ONNCC_CACHE_DIR=${ONNCC_TEST_CACHE:-$build/tests/cache}
# Only the suites that test them use a configuration, or take results from the cache.
export ONNCC_CONFIG=/dev/null ONNCC_RECOMPILE=1
export ONNCC_PLUGIN_PATH=$build/tests/plugins/.libs
# With the sanitizers, -O2 takes four times as long to compile.
export CFLAGS="-O2 -Wall -Wextra -Werror ${SANITIZER_FLAGS:+-Og $SANITIZER_FLAGS}"
if [ -n "${SANITIZER_FLAGS:-}" ]; then
    export MODEL_CFLAGS=-O0
    # gold links their libraries in a third of the time, and they see only kernels that can run.
    if command -v ld.gold >/dev/null; then export LDFLAGS=-fuse-ld=gold; fi
    if grep -qs avx2 /proc/cpuinfo && ! grep -qs avx512bw /proc/cpuinfo; then CFLAGS+=" -DX86_WIDEST=X86_AVX2"; fi
fi
# onncc's own cache misses when only another target's header, or a macro that is not used, differs.
RUNTIME_LAUNCHER=$(command -v ccache)
export RUNTIME_LAUNCHER CCACHE_DIR=$ONNCC_CACHE_DIR/ccache
unset MAKEFLAGS MAKELEVEL

# Under make distcheck the sources are read-only, and a test's copies of them must not be.
if [ ! -w "$top/README.md" ]; then
    cp() {
        command cp "$@" && chmod -R u+w "${!#}"
    }
fi

fail() {
    echo "$*" >&2
    return 1
}

skip() {
    echo "$*" >"$scratch/skipped"
    exit 0
}

equal() {
    [ "$1" = "$2" ] || fail "expected \"$2\", and got \"$1\""
}

contains() {
    grep -qF -- "$2" "$1" || fail "$1 lacks \"$2\": $(head -c 2000 "$1")"
}

# exits STATUS COMMAND...: leaves what the command printed in the files out and err.
exits() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    [ "$status" = "$expected" ] || fail "$* exited with $status, not $expected: $(head -c 2000 err)"
}

# refuses STATUS ID CAUSE ARGUMENT...: onncc says why and what to do, and leaves no bundle.
refuses() {
    local status=$1 id=$2 cause=$3
    shift 3
    exits "$status" onncc "$@"
    contains err "[$id]"
    contains err "$cause"
    contains err "remedy: "
    [ -z "$(find . -name report.json -newer out -o -name '.onncc-staging*')" ] || fail "files were left"
}

# on_each_x86_level COMMAND...: with the best kernels of this processor, and then with each lower set.
on_each_x86_level() {
    local levels=(AVX2 PORTABLE SCALAR)
    if grep -qs avx512_vnni /proc/cpuinfo; then levels+=(AVX512); fi
    # Each set takes most of a minute to compile under the sanitizers.
    if [ -n "${SANITIZER_FLAGS:-}" ]; then levels=(PORTABLE); fi
    "$@"
    # The model's own code has just run optimised, and only the kernels differ.
    for level in "${levels[@]}"; do
        MODEL_CFLAGS=-O0 CFLAGS+=" -UX86_WIDEST -DX86_WIDEST=X86_$level" "$@"
    done
}

# onnx FILE: encodes a model from protobuf's text format on standard input.
onnx() {
    "${PROTOC:-protoc-c}" --proto_path="$top" --encode=onnx.Model "$top/schemas/onnx.proto" >"$1"
}

# graph FILE BODY [TYPE]: a model with one input x, f32[2] unless TYPE says otherwise, and one output y.
graph() {
    local type=${3:-'elem_type: 1 shape { dim { dim_value: 2 } }'}
    onnx "$1" <<END
ir_version: 8 opset_import { version: 17 }
graph { input { name: "x" type { tensor_type { $type } } } output { name: "y" } $2 }
END
}

eventually() {
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.05
    done
    fail "never came true: $*"
}

is_gone() {
    ! grep -qsv '^[0-9]* ([^)]*) Z' "/proc/$1/stat"
}

count=0

# run_test NAME COMMAND...: unless the name does not match the regular expression in $ONLY.
run_test() {
    local name=$1 folder
    shift
    [[ $name =~ ${ONLY:-.} ]] || return 0
    count=$((count + 1))
    folder=$scratch/$count
    mkdir "$folder"
    rm -f "$scratch/skipped"
    (
        set -e
        cd "$folder"
        "$@"
    ) >"$folder.log" 2>&1
    # Inside a condition, set -e would do nothing.
    # shellcheck disable=SC2181
    if [ $? -ne 0 ]; then
        echo "not ok $count - $name"
        sed 's/^/# /' "$folder.log"
    elif [ -e "$scratch/skipped" ]; then
        echo "ok $count - $name # SKIP $(cat "$scratch/skipped")"
    else
        echo "ok $count - $name"
    fi
}

run_tests() {
    for name in $(compgen -A function test_); do
        run_test "${name#test_}" "$name"
    done
    echo "1..$count"
}

# tensor FILE TYPE EXPRESSION DIM...: a .pb of ONNX's element type TYPE, whose element number i is
# awk's EXPRESSION. noise() is from 0 to 1, and the same on every machine.
tensor() {
    local file=$1 type=$2 expression=$3
    shift 3
    mkdir -p "$(dirname "$file")"
    awk -v type="$type" -v dims="$*" '
        function noise() { seed = (seed * 1103 + 12347) % 1048573; return seed / 1048573 }
        BEGIN {
            count = 1
            for (d = 1; d <= split(dims, dim); d++) { print "dims:", dim[d]; count *= dim[d] }
            field = type == 1 ? "float" : type == 11 ? "double" : type == 7 ? "int64" : "int32"
            print "data_type:", type
            for (i = 0; i < count; i++) print field "_data:", ('"$expression"')
        }' | "${PROTOC:-protoc-c}" --proto_path="$top" --encode=onnx.Tensor "$top/schemas/onnx.proto" >"$file"
}

# holds FILTER [FILE]: jq's filter is true of the file, by default of out.
holds() {
    jq -e "$1" "${2:-out}" >/dev/null || fail "$1 is not true of $(head -c 3000 "${2:-out}")"
}

# The bundle's estimate is within a tenth of the simulated cycles in out.
estimate_is_close() {
    holds "$(jq .estimate.cycles bundle/report.json) / .cycles | . > 0.9 and . < 1.1"
}

# Sets $corpus, or skips the test.
needs_corpus() {
    [ -n "${ONNCC_CORPUS:-}" ] || skip "ONNCC_CORPUS is not set"
    # shellcheck disable=SC2034 # for the scripts
    corpus=$(cd "$top" && realpath "$ONNCC_CORPUS")
}

# needs_python MODULES: sets $python to one that has them, as Debian's may, or skips the test.
needs_python() {
    export PYTHONPATH=$top/tests PYTHONDONTWRITEBYTECODE=1
    for python in /usr/bin/python3 python3; do
        "$python" -c "import $1" 2>/dev/null && return
    done
    skip "no Python has $1"
}

# Chooses PoCL, or skips the test. OPENCL_TEST_DEVICE=gpu runs the tests on a GPU instead.
needs_opencl() {
    [ -n "${OPENCL_TEST_DEVICE:-}" ] || [ -e /etc/OpenCL/vendors/pocl.icd ] || skip "PoCL is not installed"
    export ONNCC_OPENCL_DEVICE=${OPENCL_TEST_DEVICE:-Portable} POCL_CACHE_DIR=$ONNCC_CACHE_DIR/pocl
    # Keeping a binary makes PoCL compile twice. Its compiler also leaks.
    export ONNCC_OPENCL_CACHE="" LSAN_OPTIONS=suppressions=$top/tests/opencl/leaks.txt:print_suppressions=0
}

# WEIGHTS(N, SCALE) in IR text on standard input becomes N seeded numbers from -SCALE to SCALE, which
# are whole if SCALE is above 1.
with_weights() {
    awk '{
        while (match($0, /WEIGHTS\([0-9]+, [0-9.]+\)/)) {
            split(substr($0, RSTART + 8, RLENGTH - 9), given, ", ")
            list = ""
            for (i = 0; i < given[1]; i++) {
                seed = (seed * 1103 + 12347) % 1048573
                number = (seed / 524287 - 1) * given[2]
                list = list (i ? ", " : "") (given[2] > 1 ? int(number) : number)
            }
            $0 = substr($0, 1, RSTART - 1) "[" list "]" substr($0, RSTART + RLENGTH)
        }
        print
    }'
}

# ir_model INPUTS: model.ir, whose nodes are on standard input and end in %y.
ir_model() {
    { echo "onncc-ir 1 graph($1) {" && with_weights && echo 'return %y }'; } >model.ir
}
