#!/usr/bin/env bash
# Every bundled plugin passes the conformance kit. The usual seed gives diana a lone result near zero,
# and tiles of which only some have an odd end.
# shellcheck source=tests/e2e/kit_lib.sh
. "$(dirname "$0")/kit_lib.sh"

# conforms TARGET ESTIMATE FLAG...
conforms() {
    local plugin=$build/.libs/onncc/$1.so
    [ -e "$plugin" ] || skip "it is not built"
    [ -z "${SANITIZER_FLAGS:-}" ] || [ "$1" = c ] || skip "it is slow under the sanitizers"
    [ "$1" != opencl ] || needs_opencl
    outcomes 0 "" "$plugin" --seed "${KIT_SEED:-1}" "${@:3}"
    holds ".checks[-1] | .check == \"estimate\" and .outcome == \"$2\""
}

for target in c x86 opencl; do
    run_test $target conforms $target not-applicable
done
for target in gap9 diana nvdla aie; do
    run_test $target conforms $target passed
done
run_test eddo conforms eddo passed -X preset=grid -X steps=1000
run_tests
