#!/usr/bin/env bash
# onncc-eddo: Timeloop's files, its counts, and the search.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

if [ ! -e "$build/onncc-eddo" ]; then
    echo "1..0 # SKIP libyaml or isl is missing"
    exit
fi

mesh=$top/tests/eddo/mesh.yaml
problem=$top/tests/eddo/problem.yaml
eyeriss=$top/plugins/eddo/presets/eyeriss.yaml
grid=$top/plugins/eddo/presets/grid.yaml

# mapping TARGET:TYPE:FACTORS:PERMUTATION...: writes mapping.yaml.
mapping() {
    echo mapping: >mapping.yaml
    for directive; do
        IFS=: read -r target type factors permutation <<<"$directive"
        echo "  - {target: $target, type: $type, factors: $factors, permutation: $permutation}" >>mapping.yaml
    done
}

eyeriss_mapping() {
    mapping global:temporal:P8:P column:spatial:Q12:Q "PE:spatial:S3 C4:SC" weight_pad:temporal:R3:R sum_pad:temporal:M6:M
}

# rejects ID CAUSE ARGUMENT...
rejects() {
    exits 1 onncc-eddo "${@:3}"
    contains err "[$1]"
    contains err "$2"
    contains err "remedy: "
}

# rejects_edit ID CAUSE SED: the Eyeriss preset, so edited.
rejects_edit() {
    sed "$3" "$eyeriss" >arch.yaml
    rejects "$1" "$2" map arch.yaml "$problem"
}

# counts: those of the result in out, a line for each level and tensor.
counts() {
    jq -r '.levels[] | .name as $level | .tensors | to_entries[] | "\($level) \(.key) \(.value | "\(.reads) \(.fills) \(.updates)")"' out | sort
}

published_counts() {
    awk '/^=== / { level = $2 } /^    [A-Za-z]+:$/ { tensor = substr($1, 1, length($1) - 1) }
        /Scalar reads \(per/ { reads = $NF } /Scalar fills \(per/ { fills = $NF }
        /Scalar updates \(per/ { print level, tensor, reads, fills, $NF }' "$1" | sort
}

# is_published FOLDER FILE...
is_published() {
    exits 0 onncc-eddo model "${@:2}" "$1/mapping.yaml" "$1/ert.yaml" --rule 2024 --json
    equal "$(counts)" "$(published_counts "$1/stats.txt")"
    holds ".cycles == $(awk '/^Cycles:/ { print $2 }' "$1/stats.txt")"
    holds ".fj_per_mac - $(awk '/^ +Total +=/ { print $3 }' "$1/stats.txt") | fabs <= 0.01"
}

test_the_published_cases_agree_in_both_formats() {
    needs_corpus
    cases=("$corpus"/eddo/*/stats.txt)
    equal ${#cases[@]} 13
    for folder in "${cases[@]%/*}"; do
        is_published "$folder" "$folder/flat-input.yaml"
        grep -qF '{{' "$folder/arch.yaml" || is_published "$folder" "$folder"/{arch,problem}.yaml
    done
    exits 0 onncc-eddo model "$corpus"/eddo/search-eyeriss-vgg/{arch,problem,mapping,ert}.yaml --json
    holds '.levels[0].tensors.Inputs.reads == 475136 and (.fj_per_mac - 2982.03 | fabs) <= 0.01'
}

# finds CASE FILTER
finds() {
    exits 0 onncc-eddo map "$corpus/eddo/search-$1"/{flat-input,ert}.yaml --json
    holds "$2"
}

test_the_search_is_as_good_as_the_best_known_mappings() {
    needs_corpus
    [ -z "${SANITIZER_FLAGS:-}" ] || skip "long searches are slow under the sanitizers"
    finds eyeriss-vgg '.cycles <= 5505024 and .fj_per_mac <= 2024.22'
    finds eyeriss-conv-s2 '.cycles * .fj_per_mac <= 86016 * 5101.67'
    finds simba-conv-s2 '.cycles <= 112896 and .fj_per_mac <= 16740.62'
    finds conv1d-free '.cycles <= 1536 and .fj_per_mac < 29112.775'
    finds conv1d-one-mapping '.search == {evaluated: 1, exhaustive: true}'
}

# The figures of these three are those of Timeloop 4cf6d4c.
test_neighbours_pass_a_window_along() {
    mapping "DRAM:temporal:C4 M6 R3 P8:PRMC" "buffer:temporal:S3 Q3:SQ" buffer:spatial:Q4:Q
    exits 0 onncc-eddo model "$mesh" "$problem" mapping.yaml --json
    equal "$(counts | grep Inputs | LC_ALL=C sort | xargs)" "DRAM Inputs 7392 0 0 buffer Inputs 10368 7392 0 registers Inputs 7776 5184 0"
    holds '.cycles == 5184 and (.fj_per_mac - 71401.33 | fabs) <= 0.01'
}

test_shares_of_a_word_add_up_before_they_are_rounded() {
    sed 's/instance: .*/instance: {C: 8, R: 5, S: 3, P: 4, Q: 3}/' "$problem" >odd.yaml
    mapping "DRAM:temporal:C2 P2 R5:RPC" "buffer:temporal:C4 P2 S3:SPC" buffer:spatial:Q3:Q
    echo '  - {target: buffer, type: datatype, bypass: [Inputs]}' >>mapping.yaml
    exits 0 onncc-eddo model "$mesh" odd.yaml mapping.yaml --json
    holds '.levels[2].tensors.Inputs | .reads == 693 and .fills == 480'
}

test_a_port_that_is_too_narrow_sets_the_cycles_as_timeloop_rounds_them() {
    sed 's/instance: .*/instance: {C: 14, M: 8, R: 3, S: 2, N: 2, P: 2, Q: 2, Wstride: 2}/' "$problem" >odd.yaml
    mapping "DRAM:temporal:C7 P2 R3 M4:MRPC" DRAM:spatial:Q2:Q "buffer:spatial:C2 N2:NC" registers:temporal:S2:S registers:spatial:M2:M
    sed -i 's/permutation: NC/&, split: 1/' mapping.yaml
    echo '  - {target: buffer, type: datatype, bypass: [Weights, Outputs]}' >>mapping.yaml
    echo '  - {target: registers, type: datatype, bypass: [Weights, Inputs, Outputs]}' >>mapping.yaml
    exits 0 onncc-eddo model "$mesh" odd.yaml mapping.yaml --json
    holds '.cycles == 917 and (.fj_per_mac - 89206.85 | fabs) <= 0.01'
}

test_annealing_equals_brute_force() {
    sed 's/instance: .*/instance: {C: 2, R: 3, P: 4}/' "$problem" >small.yaml
    for goal in delay energy edp; do
        exits 0 onncc-eddo map "$mesh" small.yaml --optimize "$goal" --steps 0 --json
        best=$(jq -c '[.cycles, .picojoules]' out)
        exits 0 onncc-eddo map "$mesh" small.yaml --optimize "$goal" --steps 15000 --json
        holds "[.cycles, .picojoules] == $best and (.search.exhaustive | not)"
    done
}

test_a_search_repeats_itself_and_its_mapping_reads_back() {
    for design in "$mesh" "$eyeriss" "$grid"; do
        exits 0 onncc-eddo map "$design" "$problem" --steps 5000 --json
        mv out first
        exits 0 onncc-eddo map "$design" "$problem" --steps 5000 --json -o again.yaml
        cmp first out
        cmp eddo.map.yaml again.yaml
        exits 0 onncc-eddo model "$design" "$problem" again.yaml --json
        holds "del(.mapping) == $(jq -c 'del(.search, .mapping)' first)"
    done
}

test_a_search_keeps_to_its_constraints() {
    cat >limits.yaml <<'END'
variables: {TWO: 2}
mapspace_constraints:
  targets:
    - {target: DRAM, type: temporal, factors: [P=0, "M >= 3"], permutation: [M, P]}
    - {target: buffer, type: spatial, factors_only: "C=TWO, Q<=3", permutation: QC, split: 1}
    - {target: registers, type: dataspace, keep_only: [Outputs]}
END
    exits 0 onncc-eddo map "$mesh" "$problem" limits.yaml --steps 5000 --json
    holds '.loops | test("^DRAM.* P8 M[36]( \\[.*\\])?; buffer[^;]*\\[C2( Q[23])?\\]")'
    holds '.levels[2].tensors | keys == ["Outputs"]'
    sed -i 's/TWO: 2/TWO: 3/' limits.yaml
    rejects eddo.no-mapping "meets the constraints" map "$mesh" "$problem" limits.yaml
}

test_a_diagonal_buffer_serves_all_its_points() {
    mapping "global:temporal:C4 P8 Q2:PCQ" "point:spatial:Q6 S3:QS" "column_buffer:temporal:R3 M6:RM"
    sed -i 's/permutation: QS/&, split: 1/' mapping.yaml
    exits 0 onncc-eddo model "$grid" "$problem" mapping.yaml --rule executed --json
    holds '[.levels[2:][].instances] == [3, 8, 6]'
    # Each of the 8 diagonals slides over 10 columns, for 4 channels and 2 halves of the rows.
    holds '.levels[3].tensors.Inputs.fills == 8 * 10 * 4 * 2'
    sed -i 's/permutation: QS/permutation: SQ/' mapping.yaml
    rejects eddo.design "points that share a buffer" model "$grid" "$problem" mapping.yaml
}

test_files_as_people_save_them_read_alike() {
    eyeriss_mapping
    exits 0 onncc-eddo model "$eyeriss" "$problem" mapping.yaml --json
    mv out clean
    { printf '\357\273\277' && sed 's/$/\r/' "$eyeriss"; } >windows.yaml
    iconv -f UTF-8 -t UTF-16 "$eyeriss" >wide.yaml
    sed 's/read_bandwidth/read-bandwidth/; s/datawidth/word-bits/; s/keep_only/keep-only/' "$eyeriss" >hyphens.yaml
    { echo 'variables: {BITS: 8, ports: &ports {read_bandwidth: 16, write_bandwidth: 1}}' &&
        sed 's/read_bandwidth: 16/<<: *ports/; s/depth: 16384/depth: "max(2 ** 17 \/\/ BITS, width)"/' "$eyeriss"; } >anchors.yaml
    for file in windows wide hyphens anchors; do
        exits 0 onncc-eddo model $file.yaml "$problem" mapping.yaml --json
        cmp clean out
    done
    { cat "$eyeriss" && echo --- && cat "$problem" mapping.yaml; } >all.yaml
    exits 0 onncc-eddo model all.yaml --json
    cmp clean out
}

test_what_is_not_taken_is_refused_by_name_and_line() {
    rejects_edit eddo.unsupported 'arch.yaml:12: a Jinja template' 's/16384/{{ DEPTH }}/'
    rejects_edit eddo.unsupported "arch.yaml:11: \`sparse_optimizations\`" '10a\      sparse_optimizations: {action_optimization: [x]}'
    rejects_edit eddo.unsupported "arch.yaml:2: \`layout\`" '1a layout: [{target: DRAM}]'
    rejects_edit eddo.unsupported 'arch.yaml:12: the deep merge' 's/depth: 16384/<<<: {}/'
    rejects_edit eddo.unsupported "arch.yaml:17: \`maximize_dims\`" 's/factors: N=1 C=1 P=1 R=1 S=1}/maximize_dims: [[Q]]}/'
    rejects_edit eddo.unsupported "arch.yaml:12: \`8 if x else 4\`" 's/16384/8 if x else 4/'
    rejects_edit eddo.unsupported 'arch.yaml:17: a factor with a remainder' 's/factors: N=1 C=1 P=1 R=1 S=1}/factors: "Q=5,2"}/'
    rejects_edit eddo.unsupported "the class \`XY_NoC\`" 's/class: SRAM/class: XY_NoC/'
    sed 's/N: 1,/densities: {Inputs: 0.5},/' "$problem" >sparse.yaml
    rejects eddo.unsupported "sparse.yaml:17: \`densities\`" map "$eyeriss" sparse.yaml
}

test_mistakes_are_named() {
    rejects_edit eddo.syntax 'arch.yaml:13: did not find' 's/write_bandwidth: 16}/write_bandwidth: 16/'
    rejects_edit eddo.syntax "arch.yaml:12: the key \`width\` is given twice" 's/depth: 16384/width: 8/'
    rejects_edit eddo.design "arch.yaml:12: \`depth\` is -4" 's/16384/-4/'
    rejects_edit eddo.design "arch.yaml:12: \`DEPTH\` is no number" 's/16384/DEPTH/'
    rejects_edit eddo.design "arch.yaml:13: the problem has no data space \`Input\`" 's/\[Inputs, /[Input, /'
    rejects_edit eddo.design "no entry for \`sum_pad\`" 's/- name: sum_pad/- name: other/'
    rejects_edit eddo.design "two components are named \`DRAM\`" 's/^      name: global/      name: DRAM/'
    rejects_edit eddo.unsupported 'more than 65536 instances' 's/meshX: 14/meshX: 60000/'
    rejects eddo.design "no file has a \`problem\`" map "$eyeriss"
    rejects eddo.design "no file has a \`mapping\`" model "$eyeriss" "$problem"
    rejects file.unreadable absent.yaml model absent.yaml
    sed '/^ERT:/,$d' "$eyeriss" >bare.yaml
    rejects eddo.no-energy ERT map bare.yaml "$problem" --optimize energy
    exits 2 onncc-eddo model "$eyeriss" --rule 2023
}

test_misspelt_sizes_do_not_pass_in_silence() {
    sed 's/depth: 192/dpeth: 192/' "$eyeriss" >arch.yaml
    exits 0 onncc-eddo map arch.yaml "$problem" --steps 1000
    contains err 'warning: arch.yaml:30: weight_pad has no size'
    exits 0 onncc-eddo map "$eyeriss" "$problem" --steps 1000
    equal "$(cat err)" ""
    sed 's/{C: 4/{c: 4/' "$problem" >lower.yaml
    rejects eddo.design "lower.yaml:17: the key \`c\` gives \`C\` no value" map "$eyeriss" lower.yaml
    sed 's/{C: 4/&, HStride: 2/' "$problem" >upper.yaml
    rejects eddo.design "gives \`Hstride\` no value" map "$eyeriss" upper.yaml
    sed 's/{C: 4/{C: /' "$problem" >blank.yaml
    rejects eddo.design "gives \`C\` no value" map "$eyeriss" blank.yaml
}

test_the_limit_that_leaves_no_mapping_is_named() {
    rejects_edit eddo.no-mapping 'input_pad has room for 0 words, and must keep 1' 's/depth: 12,/depth: 0,/'
    rejects_edit eddo.no-mapping 'DRAM has room for 800 words, and must keep 1352' 's/{width: 64/{depth: 100, width: 64/'
    rejects_edit eddo.no-mapping 'Q is 12, and its factors must make a multiple of 5' '17s/N=1/Q=5/'
    rejects_edit eddo.no-mapping 'Q is 12, and its factors must make at least 13' '17s/N=1/Q>=13/'
    rejects_edit eddo.no-mapping 'column fans out to 14, and its spatial factors make at least 24' '17s/N=1/Q=0 M=2/'
}

test_a_mapping_must_cover_its_problem_and_fit() {
    eyeriss_mapping
    sed 's/P8/P4/' mapping.yaml >short.yaml
    rejects eddo.design 'the factors of P make 4, and the problem has 8' model "$eyeriss" "$problem" short.yaml
    sed 's/S3 C4/S3 C4 P2/; s/P8/P4/' mapping.yaml >wide.yaml
    rejects eddo.design '12 children along Y, and the mapping uses 24' model "$eyeriss" "$problem" wide.yaml
    sed 's/M6/M6 P8/; /global/d' mapping.yaml >large.yaml
    rejects eddo.design 'sum_pad has room for 16 words, and its tiles have 48' model "$eyeriss" "$problem" large.yaml
}

test_aliases_nesting_and_formulas_are_bounded() {
    echo 'a0: &a0 [x, x, x, x]' >laughs.yaml
    for i in $(seq 40); do echo "a$i: &a$i [*a$((i - 1)), *a$((i - 1))]"; done >>laughs.yaml
    rejects eddo.unsupported 'with its aliases expanded' model laughs.yaml
    head -c 100000 /dev/zero | tr '\0' '[' >deep.yaml
    rejects eddo.unsupported 'nests more than 64 deep' model deep.yaml
    echo 'architecture: &a {nodes: [*a]}' >cycle.yaml
    rejects eddo.syntax 'no finished anchor' model cycle.yaml
    rejects_edit eddo.unsupported 'refers to itself' 's/depth: 16384, width: 64/depth: width, width: depth/'
}

run_tests
