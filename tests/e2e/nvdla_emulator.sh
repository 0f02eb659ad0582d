#!/usr/bin/env bash
# onncc-nvdla-emu on loadables from NVIDIA's compiler, against the outputs of NVIDIA's own model.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

config_of() {
    case ${1##*/} in
    *small*) echo nv_small ;;
    *large*) echo nv_large ;;
    *) echo nv_full ;;
    esac
}

# numbers FILE TYPE: one element a line, and a half as its bits.
numbers() {
    local -A formats=([int8]=d1 [int16]=d2 [fp16]=u2)
    od -An -v -t "${formats[$2]}" "$1" | awk '{ for (i = 1; i <= NF; i++) print $i }'
}

# unpack FILE TYPE ATOM C H W LINE_STRIDE SURFACE_STRIDE: the elements of a cube, in CHW order.
unpack() {
    numbers "$1" "$2" | awk -v type="$2" -v atom="$3" -v C="$4" -v H="$5" -v W="$6" -v line="$7" -v surface="$8" '
        { at[NR - 1] = $1 }
        END {
            bytes = type == "int8" ? 1 : 2
            lanes = atom / bytes
            for (c = 0; c < C; c++) for (y = 0; y < H; y++) for (x = 0; x < W; x++)
                print at[(int(c / lanes) * surface + y * line + x * atom) / bytes + c % lanes]
        }'
}

# The files got and golden are equal, or for fp16 within 1e-3 of the golden's largest magnitude.
agree() {
    [ -s golden ]
    if [ "$1" != fp16 ]; then
        cmp got golden
        return
    fi
    paste got golden | awk '
        function abs(x) { return x < 0 ? -x : x }
        function real(h,  e, m) {
            e = int(h / 1024) % 32
            m = h % 1024
            if (e == 31) bad = 1
            return (h >= 32768 ? -1 : 1) * (e ? (1024 + m) * 2 ^ (e - 25) : m * 2 ^ -24)
        }
        NF != 2 { bad = 1 }
        abs(real($2)) > largest { largest = abs(real($2)) }
        abs(real($1) - real($2)) > worst { worst = abs(real($1) - real($2)) }
        END { print "off by", worst, "of", largest; exit bad || worst > 1e-3 * largest }'
}

# emulate LOADABLE INPUT: leaves out.bin, and the report in out.
emulate() {
    echo "$1"
    exits 0 onncc-nvdla-emu --config "$(config_of "$1")" --orders 4 --json "$1" "$2" out.bin
}

# A .dimg holds eight numbers after its magic, and then the elements in CHW order.
matches_dimg() {
    local format width height channels line surface
    local -A types=([40]=int8 [41]=int16 [42]=fp16)
    head -c 25088 /dev/zero >zeros.bin
    emulate "$1.nvdla" zeros.bin
    read -r _ format width height channels line surface _ < <(od -An -j 4 -N 32 -t u4 "$1.dimg" | xargs)
    tail -c +37 "$1.dimg" >dense.bin
    numbers dense.bin "${types[$format]}" >golden
    # These were dumped with atoms of 32 bytes even for nv_small.
    unpack out.bin "${types[$format]}" 32 "$channels" "$height" "$width" "$line" "$surface" >got
    agree "${types[$format]}"
}

matches_buffer() {
    local type layout atom=32
    emulate "$1.nvdla" "$1.in.bin"
    read -r type layout < <(jq -r '.outputs[0] | [.type, .shape[], .line_stride, .surface_stride] | @tsv' out)
    if [ "$(config_of "$1")" = nv_small ]; then atom=8; fi
    # shellcheck disable=SC2086 # five words
    unpack out.bin "$type" $atom $layout >got
    # shellcheck disable=SC2086
    unpack "$1.out.bin" "$type" $atom $layout >golden
    if [[ $1 == */saturate_* ]]; then type=exact; fi
    agree "$type"
}

# each FOLDER COUNT COMMAND
each() {
    needs_corpus
    local loadables=("$corpus/nvdla/$1"/*.nvdla)
    equal "${#loadables[@]}" "$2"
    for loadable in "${loadables[@]}"; do
        "$3" "${loadable%.nvdla}"
    done
}

test_regression_goldens() {
    each regression 10 matches_dimg
}

test_compiled_goldens() {
    each compiled 19 matches_buffer
}

test_directed_goldens() {
    each directed 13 matches_buffer
}

# Its golden is one byte. The source is the only run of 2048 bytes in the file that can match.
test_bdma_copies_all_its_source() {
    needs_corpus
    exits 0 onncc-nvdla-emu "$corpus/nvdla/regression/BDMA_L0_0.nvdla" out.bin
    od -An -v -t x1 "$corpus/nvdla/regression/BDMA_L0_0.nvdla" | tr -d '\n' >file.txt
    [ "$(numbers out.bin int8 | sort -u | wc -l)" -gt 1 ]
    contains file.txt "$(od -An -v -t x1 out.bin | tr -d '\n')"
}

# A 3x3 convolution of 8x150x128 at stride 2, in tiles of 120 and 31 rows that share their weights.
test_report_counts_traffic_and_cycles() {
    needs_corpus
    local loadable=$corpus/nvdla/compiled/splith_full_int8.nvdla
    exits 0 onncc-nvdla-emu --dry-run --json "$loadable"
    holds '.hardware_layers == 4 and .weight_bytes == 640 and .cycles == 9 * 75 * 64'
    holds '.traffic_bytes == 32 * (151 * 128 + 75 * 64) + 640 + 2 * 32'
    holds '.traffic_bytes == ([.layers[].traffic_bytes] | add) and .cycles == ([.layers[].cycles] | add)'
    exits 0 onncc-nvdla-emu --dry-run "$loadable"
    contains out "hardware layers  4, 2 CONV, 2 SDP"
    exits 0 onncc-nvdla-emu --dry-run --quiet "$loadable"
    [ ! -s out ]
}

# declines STATUS CAUSE ARGUMENT...: says why and what to do, and leaves old.bin as it was.
declines() {
    local status=$1 cause=$2
    shift 2
    echo old >old.bin
    exits "$status" onncc-nvdla-emu "$@"
    contains err "$cause"
    contains err "remedy: "
    equal "$(cat old.bin)" old
    [ -z "$(find . -name '*.part')" ]
}

test_wrong_usage_is_explained() {
    exits 0 onncc-nvdla-emu --help
    contains out --dry-run
    declines 2 "no loadable"
    declines 2 "nv_full nv_large nv_small" --config nv_tiny a.nvdla old.bin
    declines 2 "unknown option --fast" --fast a.nvdla old.bin
    declines 2 "--seed needs a value" a.nvdla old.bin --seed
    declines 2 'not "-1"' --orders -1 a.nvdla old.bin
    declines 1 "cannot read a.nvdla" a.nvdla old.bin
    : >empty.nvdla
    declines 1 "damaged loadable: the file is empty" empty.nvdla old.bin
    declines 1 "damaged loadable" "$top/README.md" old.bin
}

test_wrong_files_are_explained() {
    needs_corpus
    local small=$corpus/nvdla/compiled/pools_small_int8
    declines 1 "--config nv_small" "$small.nvdla" "$small.in.bin" old.bin
    declines 1 "--config nv_full" --config nv_large "$corpus/nvdla/regression/RBK_L0_0.nvdla" old.bin
    declines 2 "1 input(s) and 1 output(s)" --config nv_small "$small.nvdla" old.bin
    declines 1 "only 2560 bytes, and input 0 takes 5400" --config nv_small "$small.nvdla" "$small.out.bin" old.bin
    declines 1 "more than 5400 bytes" --config nv_small "$small.nvdla" /dev/zero old.bin
    declines 1 "cannot write no/out.bin" --config nv_small "$small.nvdla" "$small.in.bin" no/out.bin
    head -c 3000 "$small.nvdla" >short.nvdla
    declines 1 "cut short" --config nv_small short.nvdla "$small.in.bin" old.bin
}

run_tests
