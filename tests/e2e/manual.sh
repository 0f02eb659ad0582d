#!/usr/bin/env bash
# The manual's generated pages agree with the code.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

tables=$build/build-aux/manual/tables

test_generated_pages_are_fresh() {
    "$top/build-aux/manual/write" "$tables" .
    for page in diagnostics.md operators.md; do
        diff "$top/docs/$page" "$page" || fail "docs/$page is stale: run \`make update-docs\`"
    done
}

test_a_page_must_explain_each_row() {
    local row
    for row in 'compute\tnovel\tprimitive\t1\t' 'diagnostic\tnovel.id\tERROR\tNew.\tmend it'; do
        printf '#!/bin/sh\n"%s" && printf "%s\\n"\n' "$tables" "$row" >longer
        chmod +x longer
        exits 1 "$top/build-aux/manual/write" ./longer .
        contains err "it leaves out novel"
    done
}

test_each_diagnostic_is_used() {
    local constants constant
    constants=$(sed -n 's/^ *X(\([A-Z_]*\),.*/\1/p' "$top/core/support/diagnostics.h")
    [ -n "$constants" ]
    for constant in $constants; do
        grep -rqw --include='*.c' "$constant" "$top/core" || fail "nothing reports $constant"
    done
}

run_tests
