# shellcheck shell=bash
# What the tests of the chips share. It is sourced in place of lib.sh.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# random_model SEED: writes model.ir and its samples, and sets $l1_budget and $gap9_option.
random_model() {
    local dims
    awk -v seed="$1" -f "$top/tests/e2e/random_layers.awk" | with_weights >model.ir
    # shellcheck disable=SC2034 # for the scripts
    IFS='|' read -r dims l1_budget gap9_option < <(sed '1!d; s/#//; s/ *| */|/g' model.ir)
    # shellcheck disable=SC2086 # one word for each dimension
    tensor samples/input_0.pb 1 '2 * noise() - 1' $dims
}

# simulate TARGET NAME FLAG...: verifies one of the corpus's tiny models.
simulate() {
    needs_corpus
    local folder=$corpus/models/tiny/$2
    exits 0 onncc verify "$folder/model.onnx" -t "$1" --data "$folder/test_data_set_0" -o bundle --json "${@:3}"
    estimate_is_close
}

# beats_the_baseline TARGET NETWORK:CYCLES...
beats_the_baseline() {
    for limit in "${@:2}"; do
        simulate "$1" "${limit%:*}_qdq" --min-snr 30
        holds ".cycles <= ${limit#*:}"
        holds 'all(.layers[]; .macs == 0 or .module != "host")' bundle/report.json
        cycles=$(jq .cycles out)
        simulate "$1" "${limit%:*}_qdq" --min-snr 30 -X strategy=baseline
        jq "$cycles / .cycles" out >>ratios
    done
    jq -s . ratios >out
    holds 'max <= 1 and (map(log) | add / length | exp) <= 0.75'
}

# spots_keywords TARGET SHARE
spots_keywords() {
    needs_corpus
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "a thousand samples are too slow under the sanitizers"
    local model=$corpus/models/tiny/dscnn_qdq
    exits 0 onncc verify "$model/model.onnx" -t "$1" --data "$model/labelled" --json
    holds ".accuracy | .samples == 1000 and .top1 >= $2"
}
