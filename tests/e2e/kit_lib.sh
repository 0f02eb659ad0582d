# shellcheck shell=bash
# What the tests of `onncc plugin` share. It is sourced in place of lib.sh.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# What a failed check keeps is removed with the rest.
export TMPDIR=$scratch MODEL_CFLAGS=-O0
unset ONNCC_PLUGIN_PATH PKG_CONFIG_PATH

# blocks LANGUAGE: the guide's code.
blocks() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$top/docs/plugins.md"
}

# outcomes STATUS EXPECTED ARGUMENT...: the checks that neither pass nor are not applicable.
outcomes() {
    exits "$1" onncc plugin check --json "${@:3}"
    equal "$(jq -r '[.checks[] | select(.outcome | IN("passed", "not-applicable") | not) |
        "\(.check) \(.outcome)"] | join(", ")' out)" "$2"
}
