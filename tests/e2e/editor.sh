#!/usr/bin/env bash
# `onncc rpc` as editors use it, and the JSON Schemas. tests/clients has the Python.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

play() {
    needs_python jsonschema,pylsp_jsonrpc
    "$python" -m clients.editor "$1" "$digits/model.onnx"
}

# frame JSON
frame() {
    printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"
}

has_running_jobs() {
    onncc status --json | jq -e ".jobs.running == $1"
}

# start_hanging_job OUTPUT: sets $bridge, whose input stays open.
start_hanging_job() {
    mkfifo input
    onncc rpc <input >"$1" 2>bridge.err 4<&- &
    bridge=$!
    exec 3>input
    frame "$(jq -cn --arg model "$digits/model.onnx" '{jsonrpc: "2.0", id: 1, method: "inspect",
        params: {$model, target: "faulty", options: {fault: "hang"}, plugin_path: [env.ONNCC_PLUGIN_PATH]}}')" >&3
    eventually has_running_jobs 1
}

test_every_method_keeps_to_the_schema() {
    play every_method
}

test_a_batch_gets_one_answer() {
    play batch
}

test_progress_comes_in_order_and_a_request_can_be_cancelled() {
    play progress_and_cancelling
}

test_diagnostics_name_the_node_or_the_place() {
    play diagnostics
}

test_every_targets_reports_keep_to_the_schema() {
    needs_python jsonschema
    unset ONNCC_PLUGIN_PATH
    local targets
    targets=$(onncc targets --json | jq -r '[.targets[].name] | join(",")')
    exits 0 onncc submit "$digits/model.onnx" --targets "$targets" --quantize int8 --calibration "$digits/seven" --integer-io -o int8
    exits 0 onncc submit "$top/tests/models/control.ir" "$top"/tests/cases/{scalar,names,output}*/model.onnx --targets c,x86 -o float
    exits 0 onncc submit "$digits/model.onnx" -t c --optimize memory --budget tcm=1K -o float/split
    exits 0 onncc submit "$digits/model.onnx" -t gap9 --quantize int8 --calibration "$digits/seven" --budget L2=4K -o int8/far
    holds 'any(.buffers[]; .kind == "weights") and any(.layers[]; .mapping.far)' int8/far/report.json
    "$python" -m clients.schemas {int8,float}/*/report.json
}

test_the_bridge_carries_more_than_its_buffers_hold() {
    local request
    request=$(frame '{"jsonrpc":"2.0","id":1,"method":"status"}')
    for _ in $(seq 5000); do printf %s "$request"; done >requests
    exits 0 onncc rpc --json <requests
    equal "$(grep -o '"result":' out | wc -l) $(tail -c 2 out)" "5000 }}"
}

test_an_editor_that_goes_takes_its_jobs_along() {
    mkfifo output
    exec 4<>output
    start_hanging_job output
    exec 4<&-
    exits 0 wait "$bridge"
    eventually has_running_jobs 0
}

test_the_bridge_says_when_the_daemon_goes() {
    start_hanging_job output
    kill -KILL "$(onncc status --json | jq .pid)"
    exits 3 wait "$bridge"
    contains bridge.err "[service.lost]"
    ONNCC_SOCKET=/dev/null/socket exits 3 onncc rpc </dev/null
    contains err "[service.unreachable]"
    [ ! -s out ]
}

run_tests
