#!/usr/bin/env bash
# What users wrote for a release, and stored with it, still works.
# shellcheck source=tests/compat/lib.sh
. "$(dirname "$0")/../compat/lib.sh"

# lost SAVED NOW
lost() {
    jq -rn --slurpfile saved "$1" --slurpfile now "$2" -f "$compat/lost.jq"
}

# nothing_is_lost SAVED NOW, but for the one target that a build may leave out.
nothing_is_lost() {
    local absent=eddo
    [ ! -e "$build/.libs/onncc/eddo.so" ] || absent=""
    jq -c --arg absent "$absent" 'del(.. | arrays[] | select(objects.name == $absent))' "$1" >promised
    lost promised "$2" >losses
    equal "$(cat losses)" ""
}

answers_as_before() {
    send_requests "$1" >answers.jsonl
    nothing_is_lost "$1/answers.jsonl" answers.jsonl
}

prints_as_before() {
    run_commands "$1" >outputs.jsonl
    nothing_is_lost "$1/outputs.jsonl" outputs.jsonl
}

takes_its_table_and_reports_as_before() {
    exits 0 onncc submit "$1/model.ir" -t gap9 --quantize int8 --calibration "$1/calibration.json" -o new
    equal "$(cat err)" ""
    nothing_is_lost "$1/report.json" new/report.json
    equal "$(jq -S 'del(.schema)' new/calibration.json)" "$(jq -S 'del(.schema)' "$1/calibration.json")"
    exits 0 onncc diff "$1/report.json" new --tolerance 1000 --json
    holds '.status == "done"'
}

# same_results SAVED NOW: tensors that end in the model's three floats. Their last bits depend on
# the processor, and on the order of the interpreter's sums.
same_results() {
    cmp <(head -c -12 "$1") <(head -c -12 "$2")
    for file; do tail -c 12 "$file" | od -An -f; done | jq -s . >floats
    holds '[.[:3], .[3:]] | transpose | length == 3 and all(.[0] - .[1] | fabs < 1e-5)' floats
}

runs_and_replaces_its_bundles() {
    tar -xzf "$1/bundles.tar.gz"
    for bundle in reference c gap9; do
        exits 0 onncc run $bundle --data "$1/samples" --out $bundle-now
        same_results $bundle-results/output_0.pb $bundle-now/output_0.pb
    done
    exits 0 onncc submit "$1/model.ir" -t reference -o gap9
    [ ! -e gap9/model.c ] || fail "the earlier bundle's files are left"
}

builds_its_program() {
    exits 0 onncc submit "$1/model.ir" -t c -o new
    tar -xzf "$1/bundles.tar.gz" c
    for bundle in c new; do
        make -s -C $bundle build/libmodel.a
        # shellcheck disable=SC2086 # a list of flags
        cc $CFLAGS -I$bundle -o program "$1/program.c" $bundle/build/libmodel.a -pthread -lm
        ./program >$bundle.txt
    done
    cmp c.txt new.txt
}

takes_its_configuration() {
    ONNCC_CONFIG=$1/config.json exits 0 onnccd --check
    equal "$(cat err)" ""
}

# notices EDIT LOSS: the comparison finds that loss when jq has changed the saved answers.
notices() {
    jq -c "$1" "$compat/1.0/answers.jsonl" >edited
    lost "$compat/1.0/answers.jsonl" edited >losses
    contains losses "$2"
}

test_the_comparison_notices_breaks_and_allows_growth() {
    notices 'del(.. | objects | .arena_bytes)' "memory.arena_bytes is gone"
    notices '(.. | objects | select(has("macs")).macs) |= tostring' "macs was number, and is string"
    notices '(.. | select(. == "usage.target")) = "usage.chip"' 'id was "usage.target"'
    notices '(.. | objects | select(has("methods")).methods) -= ["jobs"]' 'was "jobs"'
    notices '(.. | strings) |= sub("[|]baseline"; "")' "has lost baseline"
    jq 'del(.layers[].mapping.near?.tile)' "$compat/1.0/report.json" >edited
    equal "$(lost "$compat/1.0/report.json" edited)" "[0].layers[].mapping.near.tile is gone"
    jq -c '(.. | objects | select(has("status"))) += {novelty: 1} | (.. | objects | select(has("message")).message) = "other"' \
        "$compat/1.0/answers.jsonl" >grown
    nothing_is_lost "$compat/1.0/answers.jsonl" grown
}

for release in "$compat"/*/; do
    for check in answers_as_before prints_as_before takes_its_table_and_reports_as_before \
        runs_and_replaces_its_bundles builds_its_program takes_its_configuration; do
        run_test "$(basename "$release") $check" $check "$release"
    done
done
run_tests
