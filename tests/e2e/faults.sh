#!/usr/bin/env bash
# Fails each allocation and each write of a job in turn. tests/faults/sweep.c judges the outcomes.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

# The programs are used without libtool's scripts, which take longer than a job.
build_tools() {
    local cc=(cc -std=gnu11 -O1 -Wall -Wextra -Wno-missing-field-initializers -Werror -D_GNU_SOURCE)
    mkdir "$scratch/bin"
    cp "$build/onncc" "$build/.libs/onnccd" "$scratch/bin"
    "${cc[@]}" -o "$scratch/bin/sweep" "$top"/tests/faults/{sweep,tree}.c
    "${cc[@]}" -o "$scratch/preload.so" -shared -fPIC "$top/tests/faults/preload.c"
}

# prepare TARGET [CONFIGURATION]: sets $job, and starts a daemon whose processes follow the plan.
prepare() {
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "ASan has an allocator of its own"
    [ -e "$scratch/preload.so" ] || build_tools
    job=(onncc submit "$model" -t "$1" --quantize int8 --calibration "$digits/seven" -o bundle --timeout 0)
    export PATH=$scratch/bin:$PATH LD_LIBRARY_PATH=$build/.libs:${LD_LIBRARY_PATH:-/nowhere}
    export FAULT_PLAN=$PWD/plan LD_PRELOAD=$scratch/preload.so ONNCC_PLUGIN_PATH=
    serve "${2:-}"
    daemon=$(onncc status --json | jq .pid)
}

# sweeps ROLE [ARGUMENT...]
sweeps() {
    for calls in allocations writes; do
        sweep "$1" $calls "${job[@]}" "${@:2}" | sed 's/^/# /' >&3
        equal "${PIPESTATUS[0]}" 0
    done
    answers status ".pid == $daemon and .counters.crashes == 0"
}

# The earlier bundle has files that stay, files that are replaced and files that go.
a_miss_over_an_earlier_bundle() {
    prepare "$1"
    exits 0 "${job[@]}" --name earlier --no-cache
    echo mine >bundle/notes.txt
    sweeps worker
}

a_hit_into_a_new_folder() {
    prepare "$1"
    exits 0 "${job[@]}"
    rm -r bundle
    sweeps worker
}

test_the_supervisor_and_the_client() {
    prepare gap9
    exits 0 "${job[@]}"
    exits 0 "${job[@]}" --name earlier
    sweeps supervisor --no-daemon
    sweeps client --no-daemon
    # Only the lines that met a full disk are cut short.
    equal "$(grep -c '.{"time"' log)" 0
}

through_a_launcher() {
    prepare c "{launcher: {command: [\"$scratch/bin/onnccd\", \"--remote-worker\"],
        environment: (env | {LD_LIBRARY_PATH, LD_PRELOAD, FAULT_PLAN})}}"
    exits 0 "${job[@]}" --name earlier --no-cache
    sweeps worker
    sweeps node
}

exec 3>&1
for target in ${FAULT_TARGETS:-gap9}; do
    run_test "a miss over an earlier bundle for $target" a_miss_over_an_earlier_bundle "$target"
    run_test "a hit into a new folder for $target" a_hit_into_a_new_folder "$target"
done
[ -z "${FAULT_TARGETS:-}" ] || run_test "through a launcher" through_a_launcher
run_tests
