#!/usr/bin/env bash
# NNEF's folders, archives, tensor files and graph.quant.
# shellcheck source=tests/e2e/nnef_lib.sh
. "$(dirname "$0")/nnef_lib.sh"

# weighted LABEL: y is x times a variable.
weighted() {
    nnef "w = variable(shape = [4], label = '$1'); y = x * w;"
}

# variable_of TYPE: y is the variable w as scalars.
variable_of() {
    nnef "w = variable<$1>(shape = [4], label = 'w'); y = cast<scalar>(w);"
}

test_folders_and_archives() {
    weighted 'layer/w'
    floats model/layer/w.dat
    tar -C model -cf ustar.tar --format=ustar layer graph.nnef
    tar -C model -czf dotted.nnef.tgz --format=pax .
    tar -czf folder.tgz --format=gnu model
    { head -c 700 ustar.tar | gzip && tail -c +701 ustar.tar | gzip; } >pieces.tgz
    for form in model model/ model/graph.nnef ustar.tar pieces.tgz dotted.nnef.tgz folder.tgz; do
        gives '1, 4, 0.25, 9' "$form"
    done
    exits 0 onncc submit model/ -t reference --json
    holds '.bundle == "model-reference" and ([.reads[].path] | contains(["model/graph.nnef", "layer/w.dat"]))'
    ln model/layer/w.dat model/twin.dat
    tar -C model -cf linked.tar twin.dat layer graph.nnef
    gives '1, 4, 0.25, 9' linked.tar
}

test_labels_as_writers_spell_them() {
    floats model/Layer/w.dat
    for label in /Layer/w 'Layer\w' ./Layer//w layer/W; do
        weighted "$label"
        tar -C model -cf model.tar .
        gives '1, 4, 0.25, 9'
        gives '1, 4, 0.25, 9' model.tar
    done
}

test_nothing_leads_out_of_the_model() {
    floats secret.dat
    weighted ../secret
    rejects file.external-data "the label '../secret' leads out of the model"
    weighted "$PWD/secret"
    rejects file.unreadable "model$PWD/secret.dat is missing"
    weighted w
    ln -s ../secret.dat model/w.dat
    rejects file.external-data 'is not inside'
    tar -C model -cf link.tar .
    rejects nnef.archive 'of link.tar is a symbolic link' link.tar
    tar -C model -cPf climbing.tar graph.nnef ../secret.dat
    rejects nnef.archive 'the entry "../secret.dat" is not a path inside' climbing.tar
}

test_damaged_and_swollen_archives() {
    weighted w
    floats model/w.dat
    tar -C model -cf whole.tar graph.nnef w.dat
    head -c 1600 whole.tar >cut.tar
    rejects file.damaged 'cannot read the archive cut.tar' cut.tar
    gzip <whole.tar | head -c -8 >unsound.tgz
    rejects file.damaged 'it is cut short' unsound.tgz
    head -c 30 unsound.tgz >stump.tgz
    rejects file.damaged 'cannot read the archive stump.tgz' stump.tgz
    words 4 0 10240 >>unsound.tgz
    rejects file.damaged 'incorrect data check' unsound.tgz
    tar -C model -czf weights.tgz w.dat
    rejects nnef.archive 'holds no graph.nnef' weights.tgz
    cp -r model other
    tar -cf two.tar model other
    rejects nnef.archive 'holds more than one graph.nnef' two.tar
    gzip -k model/graph.nnef
    rejects file.not-a-model 'compressed with gzip' model/graph.nnef.gz
    truncate -s 100G model/w.dat
    tar -C model -Sczf swollen.tgz graph.nnef w.dat
    rejects nnef.limit 'unpacks to more than' swollen.tgz
}

test_nnef_2_is_refused() {
    mkdir model
    rejects file.unreadable 'model is a folder without graph.nnef'
    echo 'import nn;' >model/main.sknd
    tar -czf model.tgz model
    for form in model model/main.sknd model.tgz; do
        refuses 1 nnef.unsupported-version 'NNEF 2.0 is not supported' run "$form" -t reference
    done
    echo 'version 2.0;' >model/graph.nnef
    rejects nnef.unsupported-version 'graph.nnef:1:9: NNEF 2.0 is not supported'
}

test_every_kind_of_tensor_file() {
    local item header width data expected fields
    while IFS='|' read -r item header width data expected; do
        variable_of "$item"
        read -ra fields <<<"$header"
        # shellcheck disable=SC2086 # one word for each number
        words "$width" $data | dat model/w.dat "${fields[@]}"
        gives "$expected"
    done <<'END'
scalar|0 16 4|2|0x3c00 0xc000 0x3800 0x4200|1, -2, 0.5, 3
scalar|0 64 4|8|0x3ff0000000000000 0xc000000000000000 0 0|1, -2, 0, 0
integer|1 8 4|1|0 1 128 255|0, 1, 128, 255
integer|4 16 4|2|0 1 -300 32767|0, 1, -300, 32767
integer|4 64 4|8|0 1 -300 70000|0, 1, -300, 70000
integer|1 8 4 1|1|0 1 128 255|0, 1, -128, -1
integer|4 24 4|3|0 1 -70000 70000|0, 1, -70000, 70000
integer|4 3 4|1|0x2f 0x40|1, 3, -2, -4
logical|5 1 4|1|0xb0|1, 0, 1, 1
logical|5 8 4|1|0 1 255 0|0, 1, 1, 0
scalar|0x10 4 4 0xbf800000 0x40000000|1|0x05 0x6f|-1, 0, 0.2, 2
scalar|0x11 2 4 0 0x40400000|1|0x1b|0.5, 1, 2, 4
scalar|0x11 4 4 0xc0000000 0x40000000|1|0x7f 0x6d|2, -2, 1, -0.5
END
}

test_the_tensor_files_of_2017_and_2018() {
    variable_of scalar
    floats clean.dat
    { head -c 128 clean.dat && words 4 16 && tail -c 16 clean.dat; } >model/w.dat
    gives '1, -2, 0.5, 3'
    { words 1 0x4e 0xef 1 0 && words 4 24 2 4 1 && words 1 0 32 0 0 && tail -c 16 clean.dat; } >model/w.dat
    gives '1, -2, 0.5, 3'
    local call='linear_quantize(min = -1.0, max = 1.55, bits = 8)'
    { words 1 0x4e 0xef 1 0 && words 4 $((20 + ${#call})) 1 4 && words 1 1 8 ${#call} 0 &&
        printf %s "$call" && words 1 0 100 150 255; } >model/w.dat
    gives '-1, 0, 0.5, 1.55'
}

test_one_run_names_every_bad_tensor_file() {
    local name body='y = x;'
    for name in absent short shape codes vendor text; do
        body+=" $name = variable(shape = [4], label = '$name');"
    done
    nnef "$body wide = variable<integer>(shape = [1], label = 'wide');"
    floats model/short.dat
    truncate -s 140 model/short.dat
    words 4 0 0 | dat model/shape.dat 0 32 2
    words 1 0 0 0 0 | dat model/codes.dat 3 8 4
    words 1 0 0 0 0 | dat model/vendor.dat 0x54521000 8 4
    words 8 5000000000 | dat model/wide.dat 4 64 1
    echo '1 2 3 4' >model/text.dat
    rejects file.unreadable 'model/absent.dat is missing'
    for cause in 'it has 140 bytes, and its header asks for 144' 'has the shape [2], not [4]' \
        'graph.quant does not say how to decode it' "in a vendor's own format" \
        'it is not an NNEF tensor file' 'holds 5000000000, which does not fit i32'; do
        contains err "$cause"
    done
}

test_results_are_written_as_the_data_was() {
    mkdir model
    echo 'version 1.0; graph g(x, i) -> (same, big, twice) { x = external(shape = [4]);
        i = external<integer>(shape = [1]); same = x; big = x > 0.75; twice = tile(i, repeats = [2]); }' >model/graph.nnef
    words 8 -7 | dat data/i.dat 4 64 1
    gives '1, -2, 0.5, 3' model --out results
    words 1 0x90 | dat data/big.dat 5 1 4
    words 4 -7 -7 | dat data/twice.dat 4 32 2
    cmp results/same.dat data/x.dat
    cmp results/big.dat data/big.dat
    cmp results/twice.dat data/twice.dat
    exits 0 onncc verify model -t reference --data data
    words 1 0x80 | dat data/big.dat 5 1 4
    refuses 1 verify.differs 'the output "big" differs' verify model -t reference --data data
}

test_entries_round_activations() {
    nnef 'y = x * 1.1;' 'fragment halves(x: tensor<scalar>, n: scalar) -> (y: tensor<scalar>) { y = floor(x * n) / n; }'
    while IFS='|' read -r entry expected; do
        printf '\xef\xbb\xbf# a comment\r\n"y": %s;\r\n' "$entry" >model/graph.quant
        gives "$expected"
    done <<'END'
zero_point_linear_quantize(zero_point = 120, scale = 0.25, bits = 8, signed = true, symmetric = false)|1, -2.25, 0.5, 1.75
zero_point_linear_quantize(zero_point = 0, scale = 0.25, bits = 4, signed = true, symmetric = true)|1, -1.75, 0.5, 1.75
zero_point_linear_quantize(zero_point = 0, scale = [1.0, 0.5, 0.25, 2.0], bits = 32, signed = false, symmetric = false)|1, 0, 0.5, 4
min_max_linear_quantize(min = -0.9, max = 2.1, bits = 3, signed = true, symmetric = true)|1.1, -0.9, 0.6, 2.1
linear_quantize(min = -1.0, max = 2.0, bits = 2)|1, -1, 1, 2
logarithmic_quantize(max = 2.0, bits = 2)|1, -2, 0.5, 2
halves(n = 2.0)|1, -2.5, 0.5, 3
END
}

test_entries_decode_variables() {
    nnef "w = variable(shape = [1, 4], label = 'w'); y = w;" \
        'fragment tflite_quantize(x: tensor<scalar>, scale: scalar, zero_point: integer) -> (y: tensor<scalar>);'
    while IFS='|' read -r type entry expected; do
        words 1 0 1 3 -2 | dat model/w.dat "$type" 8 '1 4'
        echo "\"w\": $entry" >model/graph.quant
        gives "$expected"
    done <<'END'
3|zero_point_linear_quantize(zero_point = [[0, 1, 2, 3]], scale = [1.0, 2.0, 3.0, 4.0], bits = 8, signed = true, symmetric = false)|0, 0, 3, -20
3|min_max_linear_quantize(min = 1.0, max = 128.0, bits = 8, signed = true, symmetric = true)|64.5, 65, 66, 63.5
2|linear_quantize(min = -0.25, max = 254.75, bits = 8)|-0.25, 0.75, 2.75, 253.75
2|logarithmic_quantize(max = 4.0, bits = 8)|0, 0, 0, 2
2|tflite_quantize(scale = 0.5, zero_point = 4)|-2, -1.5, -0.5, 125
END
    echo '"w": linear_quantize(min = 0.0, max = 1.0, bits = 4);' >model/graph.quant
    rejects nnef.invalid "the file has the code 254, but this entry's go from 0 to 15"
    echo '"w": logarithmic_quantize(max = [1.0, 2.0, 4.0, 8.0], bits = 8);' >model/graph.quant
    rejects nnef.invalid 'would turn u8[1,4] into f32[4,4]'
}

test_variables_that_share_a_file_keep_their_own_signs() {
    nnef "a = variable(shape = [4], label = 'w'); b = variable(shape = [4], label = 'w');
        y = max_pool(b, size = [3]) + 0.0 * a;"
    words 1 1 2 3 4 | dat model/w.dat 2 8 4
    printf '"%s": zero_point_linear_quantize(zero_point = %s, scale = 0.5, bits = 8, signed = false, symmetric = false);' \
        a 0 b 9 >model/graph.quant
    gives '0, -3, -2.5, 0'
}

test_mistakes_in_entries() {
    nnef 'y = relu(x);'
    local entry='linear_quantize(min = 0.0, max = 1.0, bits = 8);'
    echo "\"y\": $entry \"y\": $entry" >model/graph.quant
    rejects nnef.invalid "graph.quant:1:55: 'y' has an entry already"
    echo '"y": nothing(bits = 8);' >model/graph.quant
    rejects nnef.invalid 'graph.quant:1:6: nothing is not a fragment'
    echo '"y": linear_quantize(min = [0.0, 0.0], max = 1.0, bits = 8);' >model/graph.quant
    rejects nnef.invalid 'a parameter of the shape [2] does not fit f32[4]'
    echo '"y": linear_quantize(min = 1.0, max = 1.0, bits = 8);' >model/graph.quant
    gives '1, 1, 1, 1'
    echo "\"z\": $entry" >model/graph.quant
    gives '1, 0, 0.5, 3'
    contains err "the graph has no tensor 'z'"
}

test_a_quantised_model_reaches_an_integer_target() {
    nnef "w = variable(shape = [32, 4, 1, 1], label = 'w'); b = variable(shape = [1, 32], label = 'b');
        sums = conv(tile(reshape(x, shape = [1, 4, 1, 1]), repeats = [1, 1, 16, 16]), w, b); y = relu(sums);"
    words 1 {-64..63} | dat model/w.dat 3 8 '32 4 1 1'
    words 4 {1..32} | dat model/b.dat 3 32 '1 32'
    printf '"%s": zero_point_linear_quantize(zero_point = %s, scale = %s, bits = %s, signed = true, symmetric = false);\n' \
        x 0 0.01 8 w 0 0.02 8 b 0 0.0002 32 sums -128 0.01 8 y -128 0.01 8 >model/graph.quant
    exits 0 onncc submit model -t gap9 -o bundle
    holds '[.layers[] | select(.macs > 0)] | length == 1 and .[0].module != "host" and (.[0].nodes | contains(["sums", "y"]))' bundle/report.json
    exits 0 onncc verify model -t reference --min-snr 30
}

test_calibration_reads_tensor_files() {
    nnef 'y = linear(reshape(x, shape = [1, 4]), [[1.0, 0.5, 0.25, -1.0]]);'
    floats samples/x.dat
    words 4 0 | dat samples/y.dat 0 32 '1 1'
    exits 0 onncc submit model -t reference --quantize int8 --calibration samples -o bundle
    holds '.fidelity == "quantised"' bundle/report.json
}

run_tests
