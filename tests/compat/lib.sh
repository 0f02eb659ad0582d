# shellcheck shell=bash
# What `freeze` and the compatibility tests share. Each function takes a release's folder, works in
# the current one, and prints a line of JSON for each answer.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/service_lib.sh"

# shellcheck disable=SC2034 # for the scripts
compat=$top/tests/compat

without_paths() {
    jq -c --arg here "$PWD" --arg build "$(realpath "$build")" \
        'walk(if type == "string" then split($here) | join("/project") | split($build) | join("/onncc") else . end)'
}

start_project() {
    cp -r "$1"/{model.ir,samples} .
    chmod -R u+w .
    unset ONNCC_PLUGIN_PATH
    serve '{}'
}

# Each request has a connection of its own, so that the answers come in order.
send_requests() {
    local request
    start_project "$1"
    while read -r request; do
        frame "${request//\/project/$PWD}" | onncc rpc | sed 's/Content-Length: [0-9]*\r$//' |
            jq -s '{messages: map(select(objects.params.value.kind != "report", arrays))}'
    done <"$1/requests.jsonl" | without_paths
}

run_commands() {
    local words status
    start_project "$1"
    cp "$build/.libs/onncc/c.so" .
    while read -ra words; do
        status=0
        onncc "${words[@]}" --json >printed 2>/dev/null </dev/null || status=$?
        jq -s --argjson exit "$status" --arg command "${words[*]}" '{$command, $exit, printed: .[0]}' printed
    done <"$1/commands.txt" | without_paths
}
