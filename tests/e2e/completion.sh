#!/usr/bin/env bash
# Completion, by pressing Tab in real shells.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# What is typed before Tab, and the words that the line then has.
cases=(
    'sub' 'submit'
    'daemon res' 'daemon|restart'
    'plugin ch' 'plugin|check'
    'plugin check my' 'plugin|check|my model.onnx'
    'plugin new my' 'plugin|new|my'
    'help ver' 'help|verify'
    'diff a b --t' 'diff|a|b|--tolerance'
    'run a --targ' 'run|a|--target'
    'run a -t ga' 'run|a|-t|gap9'
    'run a --target=ga' 'run|a|--target=gap9'
    'compare a --targets x86,di' 'compare|a|--targets|x86,diana'
    'targets nv' 'targets|nvdla'
    'submit a --optimize m' 'submit|a|--optimize|memory'
    'submit a --budget gap9:cy' 'submit|a|--budget|gap9:cycles='
    'submit a -t gap9 -X clo' 'submit|a|-t|gap9|-X|clock='
    'submit a -t x86 -X clo' 'submit|a|-t|x86|-X|clo'
    'submit a -X gap9:strategy=ba' 'submit|a|-X|gap9:strategy=baseline'
    'submit my' 'submit|my model.onnx'
    'run a --junit my' 'run|a|--junit|my model.onnx'
    'run a --const x=my' 'run|a|--const|x=my model.onnx'
    'run a --threads my' 'run|a|--threads|my'
    'status my' 'status|my'
)

make_files() {
    touch "my model.onnx"
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/sh\nIFS="|"\nshift\necho "$*" >>lines\n' >record
    chmod +x record
    export HOME=$PWD INPUTRC=/dev/null TERM=dumb
}

# at_terminal SHELL SETUP: completes each case, and then runs the line with `record` before it.
at_terminal() {
    command -v script >/dev/null || skip "script is not installed"
    make_files
    {
        echo "$2; touch ready"
        eventually test -e ready
        for ((i = 0; i < ${#cases[@]}; i += 2)); do
            printf 'onncc %s\t\001./record \n' "${cases[i]}"
            eventually awk -v due=$((i / 2 + 1)) 'END { exit NR < due }' lines
        done
        echo exit
    } | script -qec "$1" /dev/null >screen
    for ((i = 1; i < ${#cases[@]}; i += 2)); do echo "${cases[i]}"; done | diff - lines
}

test_bash() {
    at_terminal "bash --norc" ". '$top/completion/onncc'"
}

test_zsh() {
    command -v zsh >/dev/null || skip "zsh is not installed"
    at_terminal "zsh -f" "bindkey -e; fpath+=('$top/completion'); autoload compinit; compinit -uD"
}

test_fish() {
    command -v fish >/dev/null || skip "fish is not installed"
    make_files
    for ((i = 0; i < ${#cases[@]}; i += 2)); do
        local expected=${cases[i + 1]##*|}
        [ "$expected" != "${cases[i]##* }" ] || expected=""
        # shellcheck disable=SC2016 # for fish
        equal "$(fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
            "$top/completion/onncc.fish" "onncc ${cases[i]}" | cut -f1)" "$expected"
    done
}

test_no_daemon_is_left_behind() {
    exits 0 onncc --complete targets x
    contains out x86
    exits 0 onncc status
    contains out "not running"
}

run_tests
