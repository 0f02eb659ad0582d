#!/usr/bin/env bash
# What the programs take and refuse, and their help and man pages.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# misuse MESSAGE ARGUMENT...
misuse() {
    local message=$1
    shift
    exits 2 onncc "$@"
    contains err "$message"
    [ ! -s out ] || fail "$* printed a result"
}

lacks() {
    ! grep -qF -- "$2" "$1" || fail "$1 has \"$2\""
}

options_in_help() {
    "$@" --help | grep -oE '^  (-[A-Za-z], )?--?[A-Za-z-]+' | sed 's/.* //'
}

test_commands_refuse_what_they_would_ignore() {
    misuse "status does not take --target" status -t x86
    misuse "targets does not take -X" targets -X fuse=true
    misuse "diff does not take --dim" diff a b --dim n=1
    misuse "daemon stop does not take --no-daemon" daemon stop --no-daemon
    misuse "cache stats does not take --no-cache" cache --no-cache
    misuse "inspect does not take --output" inspect a -o b
    misuse "run takes one target" run a -t x86 -t c
    mkdir bundle
    misuse "compiled already; leave out --budget" run bundle --budget cycles=1
}

test_a_commands_help_has_exactly_its_options() {
    local all own
    all=$(options_in_help onncc)
    for command in submit verify compare diff targets "daemon stop"; do
        # shellcheck disable=SC2086 # one word or two
        own=$(options_in_help onncc $command)
        grep -qx -- --help <<<"$own"
        for option in $all; do
            ! grep -qx -- "$option" <<<"$own" || continue
            for value in 16 a=1; do
                # shellcheck disable=SC2086
                exits 2 onncc $command "$option" $value
                ! grep -qF "does not take $option;" err || continue 2
            done
            fail "$command takes $option, which its help lacks"
        done
    done
    exits 0 onncc help verify
    contains out --atol
    lacks out --tolerance
    exits 0 onncc cache --help
    contains out "cache clear"
}

test_mistakes_get_a_suggestion() {
    misuse "did you mean --threads?" run a --thr 2
    misuse "did you mean --quantize?" run a --quantise=int8
    misuse "did you mean submit?" sumbit
    misuse "there is no option --t; see" run a --t 2
    misuse "there is no option -q" -vq status
    misuse "--out needs a value" run a --out
    misuse "--data needs a value" run a --data ''
    misuse "--json takes no value" status --json=yes
    misuse "daemon restart" daemon
    misuse "cache clear" cache flush
}

test_options_stand_anywhere_and_a_double_dash_ends_them() {
    cp "$digits/model.onnx" ./--json
    exits 0 onncc --json -tc inspect --name=net -- --json
    holds '.target == "c"'
}

programs() {
    for page in "$build"/man/*.1; do basename "$page" .1; done
}

test_every_program_has_help_a_version_and_no_abbreviations() {
    local version
    version=$(sed -n 's/^AC_INIT(.onncc., .\(.*\).)$/\1/p' "$top/configure.ac")
    for program in $(programs); do
        equal "$("$program" --version)" "$program $version"
        exits 0 "$program" --help
        contains out "usage: $program "
        exits 2 "$program" --vers
        exits 2 "$program" --hel
    done
}

test_the_man_pages_have_every_option_and_setting() {
    for program in $(programs); do
        sed 's/\\-/-/g' "$build/man/$program.1" >page
        options_in_help "$program" >options
        while read -r option; do contains page "$option"; done <options
        [ -s options ]
    done
    for option in $(options_in_help onncc); do contains "$top/docs/commands.md" "\`$option"; done
    contains "$build/man/onncc.1" ONNCC_SOCKET
    contains "$build/man/onncc.1" "Wrong usage"
    sed -n 's/^ *SETTING(\([a-z_.]*\), .*/\1/p' "$top/daemon/config.c" >settings
    while read -r setting; do contains "$build/man/onncc-config.5" "\\fB$setting\\fR"; done <settings
    [ -s settings ]
}

test_the_man_pages_are_well_formed() {
    command -v groff >/dev/null || skip "groff is not installed"
    for page in "$build"/man/*.[15]; do
        equal "$(groff -man -Tutf8 -ww -z -rLL=200n "$page" 2>&1)" ""
        lacks "$page" @
    done
}

run_tests
