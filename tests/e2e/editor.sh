#!/usr/bin/env bash
# `onncc rpc` as editors use it, and the JSON Schemas. tests/clients has the Python.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

play() {
    needs_python jsonschema,pylsp_jsonrpc
    "$python" -m clients.editor "$1" "$model"
}

# start_hanging_job OUTPUT: sets $bridge, whose input stays open.
start_hanging_job() {
    mkfifo input
    onncc rpc <input >"$1" 2>bridge.err 4<&- &
    bridge=$!
    exec 3>input
    frame "$(jq -cn --arg model "$model" '{jsonrpc: "2.0", id: 1, method: "inspect",
        params: {$model, target: "faulty", options: {fault: "hang"}, plugin_path: [env.ONNCC_PLUGIN_PATH]}}')" >&3
    eventually answers status '.jobs.running == 1'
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
    exits 0 onncc submit "$model" --targets "$targets" --quantize int8 --calibration "$digits/seven" --integer-io -o int8
    exits 0 onncc submit "$top/tests/models/control.ir" "$top"/tests/cases/{scalar,names,output}*/model.onnx --targets c,x86 -o float
    exits 0 onncc submit "$model" -t c --optimize memory --budget tcm=1K -o float/split
    exits 0 onncc submit "$model" -t gap9 --quantize int8 --calibration "$digits/seven" --budget L2=4K -o int8/far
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
    ends_with 0 "$bridge"
    eventually answers jobs '.jobs == []'
}

test_the_bridge_says_when_the_daemon_goes() {
    start_hanging_job output
    kill -KILL "$(onncc status --json | jq .pid)"
    ends_with 3 "$bridge"
    contains bridge.err "[service.lost]"
    ONNCC_SOCKET=/dev/null/socket exits 3 onncc rpc </dev/null
    contains err "[service.unreachable]"
    [ ! -s out ]
}

run_tests
