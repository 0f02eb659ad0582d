# shellcheck shell=bash
# For the suites of the caches, the launcher and the supervisor. Each test has a daemon, a cache and a
# configuration of its own.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

model=$digits/model.onnx
PATH+=:/usr/sbin

# serve [JSON]: starts the test's daemon with that configuration, in place of any earlier one.
serve() {
    unset ONNCC_RECOMPILE
    export ONNCC_SOCKET=$PWD/socket ONNCC_CONFIG=$PWD/config.json ONNCC_CACHE_DIR=$PWD/cache
    jq -n "{jobs: 2, log: \"$PWD/log\"} * ${1:-{\}}" >config.json
    trap stop_serving EXIT
    onncc daemon restart >/dev/null
}

stop_serving() {
    onncc cancel all >/dev/null
    onncc daemon stop >/dev/null
}

# frame JSON
frame() {
    printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"
}

# comes_from OUTCOME ARGUMENT...: a submit succeeds, and the cache says so. Its result is in out.
comes_from() {
    local outcome=$1
    shift
    exits 0 onncc submit --json "$@"
    holds ".cache.outcome == \"$outcome\""
}

# warnings_are ID...: of the result in out.
warnings_are() {
    equal "$(jq -r '[.diagnostics[] | select(.level == "warning").id] | join(" ")' out)" "$*"
}

# is_right BUNDLE ARGUMENT...: it is, byte for byte, what this machine compiles afresh.
is_right() {
    local bundle=$1
    shift
    rm -rf "$scratch/afresh"
    ONNCC_CONFIG=/dev/null onncc submit "$@" -o "$scratch/afresh" --no-cache --no-daemon >/dev/null 2>&1
    diff -r "$scratch/afresh" "$bundle"
}

# answers COMMAND FILTER: jq's filter is true of what the command says.
answers() {
    onncc "$1" --json | jq -e "$2" >/dev/null || fail "$2 is not true of $(onncc "$1" --json)"
}

# held NAME [ARGUMENT...]: submits a job in the background that waits until the file gate exists. Its
# bundle is NAME, its result NAME.json and its client $client.
held() {
    local name=$1
    shift
    onncc submit "$model" -t faulty -X "gate=$PWD/gate" -o "$name" --json "$@" >"$name.json" 2>/dev/null &
    # shellcheck disable=SC2034 # for the scripts
    client=$!
}

# gate_reached COUNT: so many jobs have come to the gate.
gate_reached() {
    [ "$(wc -l <gate.reached)" = "$1" ]
}

# ends_with STATUS PID
ends_with() {
    local status=0
    wait "$2" || status=$?
    equal "$status" "$1"
}

# flip FILE OFFSET: changes one byte, counted from the end if the offset is negative.
flip() {
    local offset=$2
    [ "$offset" -ge 0 ] || offset=$(($(stat -c %s "$1") + offset))
    dd if="$1" bs=1 skip="$offset" count=1 status=none | tr '\000-\377' '\001-\377\000' |
        dd of="$1" bs=1 seek="$offset" conv=notrunc status=none
}

# sealed NAME: the record on standard input, as the end of the cache entry NAME.
sealed() {
    local record
    record=$(jq -c --arg name "$1" '{name: $name, record: .}')
    printf '%s\n%012d %s\n' "$record" "$(printf %s "$record" | wc -c)" \
        "$(printf %s "$record" | sha256sum | cut -c1-64)"
}
