#!/usr/bin/env bash
# The eddo target on its emulator. `verify` fails unless that equals the interpreter bit for bit.
# shellcheck source=tests/e2e/platforms.sh
. "$(dirname "$0")/platforms.sh"

if [ ! -e "$build/onncc-eddo" ]; then
    echo "1..0 # SKIP libyaml or isl is missing"
    exit
fi

files=$top/tests/eddo
mesh=(-X "arch=$files/mesh.yaml")

# emulates FLAG...: model.ir is exact, and the emulator moves what the report says.
emulates() {
    rm -f counts
    ONNCC_EDDO_PROFILE=$PWD/counts exits 0 onncc verify model.ir -t eddo -o bundle --json "$@"
    jq -e --slurpfile lines counts -f "$files/counts.jq" bundle/report.json >/dev/null || fail "the counts differ"
}

# random_layers SEED FLAG...: odd seeds have room for just one tile.
random_layers() {
    local count=6
    [ -z "${SANITIZER_FLAGS:-}" ] || count=2
    awk -v seed="$1" -v count=$count -f "$files/layers.awk" >model.ir
    ONNCC_EDDO_SHUFFLE=$1 emulates -X strategy=random -X "seed=$1" -X "tiles=$(($1 % 2 ? 1 : 4))" "${@:2}"
    holds "[.layers[] | select(.module == \"eddo\")] | length == $count" bundle/report.json
}

window_model() {
    ir_model '%x: u8[1,4,14,10]' <<'END'
  %w = const i8[6,4,3,3] WEIGHTS(216, 127)
  %y = onnx.ConvInteger:17 %x, %w
END
}

# cycles_of SEED: of the bundle, in that order of the engines.
cycles_of() {
    ONNCC_EDDO_SHUFFLE=$1 bundle/build/harness | jq .cycles
}

test_peers_forward_and_no_order_of_the_engines_changes_the_cycles() {
    window_model
    { cat "$files/sliding.yaml" && echo '    - {target: buffer, type: spatial, factors: Q=4}' &&
        echo '    - {target: buffer, type: temporal, factors: S=3}'; } >limits.yaml
    ONNCC_EDDO_SHUFFLE=1 emulates "${mesh[@]}" -X constraints=limits.yaml -X steps=3000
    holds '.layers[0].mapping.executed.levels[2].tensors.Inputs.forwards > 0' bundle/report.json
    contains bundle/programs/shape0.inc TO_PEER
    make -s -C bundle
    for seed in "" 2 3; do
        equal "$(cycles_of "$seed")" "$(jq .cycles out)"
    done
}

test_rows_columns_and_diagonals_have_one_buffer_each() {
    window_model
    ONNCC_EDDO_SHUFFLE=1 emulates -X preset=grid -X steps=20000
    holds '[.layers[0].mapping.executed.levels[2:][].instances] == [3, 10, 8]' bundle/report.json
}

# stops SED MESSAGE...: the bundle's programs, so edited, stop the emulator.
stops() {
    sed "$1" original >bundle/programs/shape0.inc
    make -s -C bundle
    exits 1 bundle/build/harness
    for message in "${@:2}"; do contains err "$message"; done
}

test_the_emulator_stops_wrong_programs() {
    window_model
    exits 0 onncc submit model.ir -t eddo -X tiles=1 -X steps=3000 -o bundle
    cp bundle/programs/shape0.inc original
    stops '/_input_pad_Inputs(/,/END/ { /SHRINK/d }' deadlock 'waits for a credit from input_pad[' 'global[0].Inputs, line'
    stops '/_sum_pad_Outputs(/,/END/ { /UPDATE/d }' deadlock 'waits for an update of'
    stops '/_weight_pad_Weights(/,/END/ s/READ(/READ(1000 + /' 'weight_pad[' 'overflow: it needs word 1000'
    stops 's/\(sum_pad_Outputs, .capacity =\) [0-9]*/\1 17/' 'overflow: its buffets take 17 words of sum_pad, which has 16'
    stops '/_sum_pad_Outputs(/,/END/ s/READ_IU/READ/' 'awaits no update'
    stops '/_sum_pad_Outputs, /,+2 s/.read_cycles = [0-9.]*/.read_cycles = 0.25/' 'more bandwidth than sum_pad has'
}

test_a_quantised_network_pads_rescales_and_leaves_the_rest_to_the_host() {
    with_weights <"$top/tests/networks/awkward.ir" >model.ir
    tensor samples/stack.pb 1 '2 * noise() - 1' 4 1 49 20
    emulates --quantize int8 --calibration samples --min-snr 28 -X preset=simba -X steps=3000
    estimate_is_close
    holds 'all(.layers[]; (.macs > 0) == (.module == "eddo")) and .estimate.microjoules > 0' bundle/report.json
    holds '[.memory.levels[] | select(.capacity) | .used <= .capacity] | length == 5 and all' bundle/report.json
}

test_each_objective_wins_by_its_own_measure() {
    window_model
    for goal in speed energy; do
        exits 0 onncc submit model.ir -t eddo "${mesh[@]}" -X steps=30000 --optimize $goal -o $goal
        jq '.layers[0].mapping.executed' $goal/report.json >$goal.json
    done
    holds ".cycles < $(jq .cycles energy.json) and .picojoules > $(jq .picojoules energy.json)" speed.json
}

test_layers_are_padded_to_fill_fixed_spatial_factors() {
    ir_model '%x: u8[1,3,6,5]' <<'END'
  %w = const i8[5,3,2,2] WEIGHTS(60, 127)
  %v = const i8[3,1,2,2] WEIGHTS(12, 127)
  %dense = onnx.ConvInteger:17 %x, %w
  %depthwise = onnx.ConvInteger:17 %x, %v {group = 3}
  %y = onnx.Concat:17 %dense, %depthwise {axis = 1}
END
    echo 'constraints: [{target: PE, type: spatial, factors: C=2 S=3}, {target: column, type: spatial, factors: M=4 Q=3}]' >limits.yaml
    emulates -X constraints=limits.yaml -X steps=3000
    holds '[.layers[] | select(.module == "eddo") | [.macs, .mapping.executed.macs]] | sort == [[240, 3456], [1200, 4608]]' bundle/report.json
}

test_a_layer_with_no_mapping_stays_on_the_host() {
    window_model
    echo 'constraints: [{target: PE, type: spatial, factors: M=6 C=4}]' >limits.yaml
    exits 0 onncc submit model.ir -t eddo -X constraints=limits.yaml -o bundle
    contains err 'PE fans out to 12, and its spatial factors make at least 24 [eddo.no-mapping]'
    holds 'any(.layers[]; .module == "host" and (.reason | test("no mapping")))' bundle/report.json
}

test_architecture_files_are_checked_and_their_names_stay_text() {
    window_model
    sed '/^ERT:/,$d' "$files/mesh.yaml" >bare.yaml
    sed -n '/^ERT:/,$p' "$files/mesh.yaml" >energy.yaml
    refuses 1 eddo.no-energy ERT submit model.ir -t eddo -X arch=bare.yaml --optimize energy
    echo 'ART: {tables: []}' >areas.yaml
    refuses 1 eddo.no-energy 'areas.yaml has no' submit model.ir -t eddo -X energy=areas.yaml
    for text in '' 'constraints: []' 'constraints: {version: 0.4}' 'constrains: [{target: PE}]'; do
        echo "$text" >limits.yaml
        refuses 1 eddo.design 'limits.yaml has no' submit model.ir -t eddo -X constraints=limits.yaml
    done
    sed 's/entries: 20/entries: {{ N }}/' bare.yaml >template.yaml
    refuses 1 eddo.unsupported 'template.yaml:21: a Jinja' submit model.ir -t eddo -X arch=template.yaml
    sed 's/entries: 20/entires: 20/' bare.yaml >misspelt.yaml
    exits 0 onncc submit model.ir -t eddo -X arch=misspelt.yaml -X steps=1000 -o unbounded
    contains err 'misspelt.yaml:19: registers has no size'
    rm -r unbounded
    refuses 1 file.unreadable absent.yaml submit model.ir -t eddo -X arch=absent.yaml
    sed -i 's|name: \(.*\)buffer$|name: \1b*/"%s\\é|' bare.yaml energy.yaml
    exits 0 onncc verify model.ir -t eddo -X arch=bare.yaml -X energy=energy.yaml -X steps=1000 -o bundle
    holds '.layers[0].mapping.executed | .fj_per_mac > 0 and .levels[1].name == "b*/\"%s\\é"' bundle/report.json
}

resnet() {
    simulate eddo resnet8_qdq -X "preset=$1" -X steps=20000
    holds '[.layers[] | select(.macs > 0) | .module] | length == 10 and unique == ["eddo"]' bundle/report.json
}

for seed in $(seq "${EDDO_SEEDS:-1}"); do
    run_test "random_eyeriss_$seed" random_layers "$seed" -X preset=eyeriss
    run_test "random_simba_$seed" random_layers $((seed + 100)) -X preset=simba
    run_test "random_grid_$seed" random_layers $((seed + 201)) -X preset=grid
    run_test "random_mesh_$seed" random_layers $((seed + 2)) "${mesh[@]}" -X "constraints=$files/sliding.yaml"
done
run_test resnet8_on_eyeriss resnet eyeriss
run_test resnet8_on_simba resnet simba
run_tests
