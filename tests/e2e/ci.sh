#!/usr/bin/env bash
# What a CI job calls: many jobs in one submit, budgets, JUnit, diff and compare.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

int8=(--quantize int8 --calibration "$digits/seven")

copy_model() {
    for copy; do
        mkdir -p "$(dirname "$copy")"
        cp "$model" "$copy"
    done
}

# xpath EXPRESSION: of junit.xml.
xpath() {
    xmllint --xpath "$1" junit.xml
}

needs_xmllint() {
    command -v xmllint >/dev/null || skip "xmllint is not installed"
}

# start_hanging_jobs: sets $client, which prints to out.
start_hanging_jobs() {
    copy_model {a,b,c}.onnx
    onncc submit {a,b,c}.onnx -t faulty -X fault=hang --json >out 2>err &
    client=$!
    eventually answers jobs '[.jobs[] | select(.method == "compile")] | length == 3'
}

test_many_jobs_give_the_bundles_of_single_ones() {
    copy_model a.onnx b.onnx
    exits 0 onncc submit a.onnx b.onnx -t x86_64,c -t reference --target x86 -o all --json
    holds '[.results[] | "\(.model) \(.target) \(.bundle)"] == ["a.onnx x86 all/a-x86", "a.onnx c all/a-c",
        "a.onnx reference all/a-reference", "b.onnx x86 all/b-x86", "b.onnx c all/b-c", "b.onnx reference all/b-reference"]'
    exits 0 onncc submit b.onnx -t c -t c -o single
    diff -r single all/b-c
    exits 0 onncc submit a.onnx --targets c --no-daemon
    contains out "1 of 1 done"
    diff -r a-c all/a-c
}

test_models_with_one_name_get_folders_of_their_own() {
    copy_model x/v1/model.onnx y/v1/model.onnx v2/model.onnx net.onnx net.bin "a b.onnx"
    exits 0 onncc submit {x/v1,y/v1,v2}/model.onnx net.onnx net.bin "a b.onnx" -t reference -o all/ --json
    holds '[.results[].bundle | ltrimstr("all/") | rtrimstr("-reference")] ==
        ["x-v1-model", "y-v1-model", "v2-model", "net.onnx", "net.bin", "a b"]'
    exits 2 onncc submit net.onnx ./net.onnx -t reference
    contains err "give each once"
}

test_one_bad_job_spoils_no_other_and_sets_the_status() {
    copy_model good.onnx
    exits 1 onncc submit absent.onnx good.onnx -t c,reference
    contains out "2 of 4 done, 2 refused"
    grep -E '^absent.onnx +c +refused +cannot read .*\[file.unreadable\]$' out
    equal "$(grep -c 'error:' err)" 1
    [ -e good-c/report.json ]
    exits 3 onncc submit absent.onnx good.onnx -t faulty,c -X fault=crash --json
    holds '.status == "failed" and [.results[].status] == ["refused", "refused", "failed", "done"]'
    refuses 2 usage.target '"z80"' submit good.onnx -t x86,z80
    [ ! -e good-x86 ]
}

test_options_go_to_the_targets_that_they_are_for() {
    exits 0 onncc submit "$model" -t gap9,nvdla,c "${int8[@]}" -X nvdla:clock=200 -X clock=100 --budget gap9:L1=16K --json
    holds '[.results[].estimate.megahertz] == [100, 200, null] and .results[0].memory.levels[1].capacity == 16384'
    exits 0 onncc inspect "$model" -t nvdla -X nvdla-linux:clock=300 -X gap9:ne16=false --budget x86:host-layers=0 --json
    holds '.estimate.megahertz == 300'
    refuses 2 usage.option '"colour"' submit "$model" -t x86,c -X colour=red
    # A misspelt target would otherwise switch its budget off.
    refuses 2 usage.target '"gap8"' submit "$model" -t x86 --budget gap8:cycles=1
}

test_jobs_wait_for_room_in_the_queue() {
    serve '{jobs: 1, limits: {queue: 1}}'
    copy_model m{1..6}.onnx
    local clients=()
    for folder in a b c; do
        onncc submit m*.onnx -t reference -o $folder --no-cache >/dev/null &
        clients+=($!)
    done
    for client in "${clients[@]}"; do
        ends_with 0 "$client"
    done
    equal "$(find a b c -name report.json | wc -l)" 18
    answers status '.counters.busy > 0'
}

test_a_cached_result_still_meets_its_budgets() {
    serve
    exits 0 onncc submit "$model" -t c,x86
    exits 0 onncc submit "$model" -t c,x86 -o again
    contains out "2 of 2 done; 2 from a cache"
    exits 1 onncc submit "$model" -t c,x86 --budget c:host-layers=0
    contains out "1 of 2 done, 1 refused; 1 from a cache"
}

test_a_signal_cancels_every_job() {
    start_hanging_jobs
    kill -TERM "$client"
    ends_with 143 "$client"
    eventually answers jobs '.jobs == []'
}

test_a_lost_daemon_fails_the_jobs_that_are_left() {
    start_hanging_jobs
    kill -KILL "$(onncc status --json | jq .pid)"
    ends_with 3 "$client"
    holds '[.results[].diagnostics[0].id] == ["service.lost", "service.lost", "service.lost"]'
}

test_each_budget_holds_at_its_figure_and_not_below() {
    exits 0 onncc submit "$model" -t gap9 "${int8[@]}" -o free
    local name filter figure
    while read -r name filter; do
        figure=$(jq "$filter" free/report.json)
        refuses 1 budget.exceeded "$figure, which is 1 over" submit "$model" -t gap9 "${int8[@]}" --budget "$name=$((figure - 1))" -o over
        contains err "--budget ${name/_/-}=$figure"
        exits 0 onncc submit "$model" -t gap9 "${int8[@]}" --budget "$name=$figure" -o within
        diff -r free within
    done <<'END'
cycles .estimate.cycles
host-layers [.layers[] | select(.module == "host")] | length
host_layers [.layers[] | select(.module == "host")] | length
weights .memory.weight_bytes
memory .memory.weight_bytes + .memory.arena_bytes
END
    [ ! -e over ]
}

test_every_broken_budget_is_told_with_its_cause() {
    exits 1 onncc inspect "$model" -t gap9 "${int8[@]}" --budget cycles=4.1k --budget host-layers=0 --budget weights=1KiB
    contains err 'budget of 4100; the costliest layer is "/1/Softmax"'
    contains err 'round_to "/0/0.0/Conv": it rounds a float input'
    contains err "budget of 1024"
    refuses 2 usage.request "no cost model" submit "$model" -t x86 --budget cycles=1G
    refuses 2 usage.request "arena, cycles, host-layers, weights, memory" submit "$model" -t x86 --budget cycle=3
    exits 2 onncc inspect "$model" --budget cycles=1
    for budget in cycles=1KB cycles=fast host-layers; do
        exits 2 onncc submit "$model" -t x86 --budget "$budget"
        contains err "cycles=2M"
    done
}

test_junit_has_a_case_for_each_job() {
    needs_xmllint
    local odd=$'<a & "b">\e\xef\xbf\xbf]]>.onnx'
    copy_model good.onnx
    exits 3 onncc submit good.onnx "$odd" -t c,faulty -X fault=crash --junit junit.xml
    equal "$(xpath 'concat(//testsuite/@tests, //testsuite/@failures, //testsuite/@errors)')" 421
    equal "$(xpath 'concat(count(//testcase), count(//failure), count(//error))')" 421
    equal "$(xpath 'string(//testcase[@classname="onncc.submit.faulty"]/error/@type)')" service.crash
    equal "$(xpath 'string(//testcase[3]/@name)')" $'<a & "b">\\x1b\xef\xbf\xbd]]>.onnx for c'
    xpath 'string(//testcase[1]/system-out)' | grep -x "arena_bytes=$(jq .memory.arena_bytes good-c/report.json)"
    exits 1 onncc verify good.onnx -t faulty -X layer=/0/0.2/Relu --junit junit.xml
    equal "$(xpath 'concat(//testcase/@name, ", ", //failure/@type)')" "good.onnx for faulty, verify.differs"
}

test_junit_costs_no_other_file() {
    copy_model a.onnx b.onnx
    exits 2 onncc submit --junit a.onnx b.onnx -t c
    cmp a.onnx b.onnx
    exits 2 onncc submit a.onnx -t c --junit a.onnx/junit.xml
    [ ! -e a-c ]
    exits 3 onncc submit a.onnx -t c --junit /dev/full
    exits 0 onncc submit a.onnx -t c --junit new/folder/junit.xml
    contains new/folder/junit.xml 'tests="1" failures="0" errors="0"'
}

test_diff_accounts_for_every_cycle() {
    exits 0 onncc submit "$model" -t gap9 "${int8[@]}" -o old
    exits 0 onncc submit "$model" -t gap9 "${int8[@]}" -X ne16=false -o new
    exits 0 onncc diff old old
    contains out "the bundles are the same"
    exits 1 onncc diff old new --json
    local change=$(($(jq .estimate.cycles new/report.json) - $(jq .estimate.cycles old/report.json)))
    holds ".totals[0] | .name == \"cycles\" and .new - .old == $change"
    # Each layer's cycles are rounded down.
    holds "[.layers[] | .new.cycles - .old.cycles] | add - $change | fabs < 8"
    holds 'any(.layers[]; .name == "/0/0.4/Conv" and .old.modules == ["ne16"] and .new.modules == ["cluster"])'
    holds 'all(.layers[]; .name != "/1/Softmax") and .ports == [] and (.files | index("model.c"))'
    exits 1 onncc diff old new
    grep -E '^/0/0.4/Conv +[0-9]+ +[0-9]+ +\+[0-9.]+% +ne16 -> cluster' out
}

test_diff_shows_new_layers_ports_and_weights() {
    ir_model '%x: f32[4]' <<<'%w = const f32[4] [1, 2, 3, 4] %y = onnx.Mul:17 %x, %w'
    exits 0 onncc submit model.ir -t c -o old
    sed -i 's/3, 4/3, 5/' model.ir
    exits 0 onncc submit model.ir -t c -o retrained
    exits 1 onncc diff old retrained --json
    holds '.layers == [] and (.files | index("model.weights"))'
    exits 0 onncc diff old/report.json retrained/report.json
    contains out "the reports are the same"
    ir_model '%x: f32[8]' <<<'%t = onnx.Tanh:17 %x %y = onnx.Mul:17 %t, %x'
    exits 0 onncc submit model.ir -t c -o new
    exits 1 onncc diff old new
    contains out "added: tanh on host"
    contains out "x: f32[8]"
    exits 1 onncc diff new old
    contains out "removed: tanh on host"
}

test_diff_with_a_tolerance_fails_only_on_growth() {
    exits 0 onncc submit "$model" -t nvdla -o bundle
    jq '.estimate.cycles = 1000' bundle/report.json >old.json
    # As an editor on Windows saves it.
    { printf '\xef\xbb\xbf' && jq '.estimate.cycles = 1050' bundle/report.json | sed 's/$/\r/'; } >new.json
    exits 0 onncc diff old.json new.json --tolerance 5 --json
    holds '.differs'
    exits 0 onncc diff new.json old.json --tolerance 0
    refuses 1 diff.grew "cycles grew from 1000 to 1050" diff old.json new.json --tolerance 4.9
}

test_diff_compares_releases_on_what_both_know() {
    exits 0 onncc submit "$model" -t gap9 "${int8[@]}" --integer-io -o bundle
    jq '(.inputs[], .outputs[], .layers[], (.layers[].mapping | objects | ., .near)).novel = 1' bundle/report.json >later.json
    exits 0 onncc diff bundle later.json
    exits 0 onncc diff later.json bundle
    for change in '.inputs[0].novel = 2' 'del(.outputs[0] | .scale, .zero_point)' '.outputs[0].shape += [1]' \
        '(.layers[].mapping | objects).near.tiles += 1' '(.layers[].mapping | objects) |= . + {far: .near}'; do
        jq "$change" later.json >changed.json
        exits 1 onncc diff later.json changed.json
        exits 1 onncc diff changed.json later.json
    done
}

test_diff_refuses_what_is_no_report() {
    exits 0 onncc submit "$model" -t reference -o bundle
    jq '.schema = 99' bundle/report.json >newer.json
    jq '.layers[1].name = 7' bundle/report.json >damaged.json
    refuses 2 usage.bundle "./report.json: No such file" diff bundle .
    refuses 2 usage.bundle "is not JSON" diff "$model" bundle
    refuses 2 usage.bundle "a newer onncc" diff bundle newer.json
    refuses 2 usage.bundle "is damaged" diff damaged.json bundle
    exits 2 onncc diff bundle
}

test_compare_has_a_row_for_every_chip() {
    unset ONNCC_PLUGIN_PATH
    exits 0 onncc compare "$model" --calibration "$digits/seven" --json
    equal "$(jq -c '[.results[].target]' out)" "$(onncc targets --json | jq -c '[.targets[] | select(.plugin) | .name]')"
    holds 'all(.results[]; .status == "done" and .fidelity == "quantised")'
    equal "$(ls)" $'err\nout'
    holds ".results[] | select(.target == \"gap9\") | .estimate == $(onncc inspect "$model" -t gap9 "${int8[@]}" --json | jq .estimate)"
}

test_compare_says_why_a_target_does_not_fit() {
    exits 0 onncc compare "$model" --targets gap9,nvdla,c --budget c:arena=16
    grep -E '^gap9 +no +.*f32 \[quant.needed\]$' out
    grep -E '^nvdla +yes +[0-9.]+ ms estimated +- +0 of [0-9]+ ' out
    grep -E '^c +no +.*\[memory.over-budget\]$' out
    contains err "remedy: use --quantize int8"
    exits 1 onncc compare "$model" --targets gap9,diana
    exits 2 onncc compare "$model" --targets gap9,x86 --optimize size
    exits 3 onncc compare "$model" --targets faulty,x86 -X fault=exit
}

test_compare_measures_on_request() {
    mkdir tmp
    TMPDIR=$PWD/tmp exits 0 onncc compare "$model" --targets c,gap9 --calibration "$digits/seven" --measure
    grep -E '^c +yes +[0-9.]+ ms measured ' out
    grep -E '^gap9 +yes +[0-9.]+ ms simulated ' out
    rmdir tmp
    exits 2 onncc compare "$model" --repeat 3
}

run_tests
