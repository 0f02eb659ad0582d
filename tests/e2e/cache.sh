#!/usr/bin/env bash
# This machine's cache: what hits, what must miss, and what happens when it is damaged or full.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

# misses_for CHANGE ARGUMENT...: the job misses and says why, is right, and hits the next time.
misses_for() {
    local change=$1
    shift
    comes_from miss "$@" -o bundle -v
    contains err "cache miss; changed: $change"
    comes_from hit "$@" -o bundle
    is_right bundle "$@"
}

test_a_hit_is_the_same_result_and_the_same_bundle() {
    serve
    local job=("$top/tests/cases/dynamic-batch-computed-reshape/model.onnx" -t x86 -o bundle)
    comes_from miss "${job[@]}"
    warnings_are model.batch-assumed
    jq -S 'del(.cache)' out >first
    rm -r bundle
    comes_from hit "${job[@]}"
    jq -S 'del(.cache)' out | diff first -
    is_right bundle "${job[@]:0:3}"
    touch -d yesterday bundle/model.h yesterday
    comes_from hit "${job[@]}" -v
    contains err "note: operators in the model"
    [ bundle/model.h -nt yesterday ]
    echo mine >>bundle/model.h
    refuses 2 usage.overwrite "has been changed" submit "${job[@]}"
    exits 0 onncc cache stats --json
    holds '.entries == 1 and .hits == 3 and .misses == 1 and .bytes > 0'
    exits 0 onncc cache clear --json
    holds '.entries == 0 and .bytes == 0'
    comes_from miss "${job[@]}" -o other
}

test_paths_and_spellings_are_not_part_of_the_key() {
    serve
    cp -r "$digits" here
    mkdir there plugins
    cp "$model" there/renamed.onnx
    cp -r "$digits/seven" samples
    cp "$build/.libs/onncc/x86.so" plugins
    comes_from miss here/model.onnx -t x86 --quantize int8 --calibration here/seven -X fuse=true -o first
    rm -r here
    (cd there && umask 077 && ONNCC_PLUGIN_PATH=../plugins comes_from hit renamed.onnx -t x86 -X fuse=yes \
        --quantize int8 --calibration ../samples/ --name model --optimize speed --timeout 50 -o ../second)
    holds '[.reads[].path] == ["renamed.onnx", "../samples/", "../samples/image.npy"]' there/out
    diff -r first second
    equal "$(stat -c %a second/model.h)" 600
}

test_editing_a_model_or_its_external_data_is_a_miss() {
    serve
    cp -r "$top/tests/cases/external-data" one
    comes_from miss one/model.onnx -t c -o bundle
    cp -p one/conv.bin earlier
    flip one/conv.bin 1
    touch -r earlier one/conv.bin
    misses_for "the file one/conv.bin" one/model.onnx -t c
    cp -r one two
    cp earlier two/conv.bin
    comes_from hit two/model.onnx -t c -o bundle
    is_right bundle two/model.onnx -t c
    ln -sf ../earlier two/conv.bin
    refuses 1 file.external-data "is not inside" submit two/model.onnx -t c
    printf '\x32\x01x' >>one/model.onnx # a doc string
    misses_for "the model" one/model.onnx -t c
}

test_editing_adding_or_removing_a_sample_is_a_miss() {
    serve
    local job=("$model" -t c --quantize int8 --calibration samples)
    tensor samples/a.pb 1 'noise()' 1 1 8 8
    comes_from miss "${job[@]}" -o bundle
    tensor samples/a.pb 1 '2 * noise()' 1 1 8 8
    misses_for "the file samples/a.pb" "${job[@]}"
    tensor samples/b.pb 1 '3 * noise()' 1 1 8 8
    misses_for "the folder samples" "${job[@]}"
    rm samples/a.pb
    misses_for "the folder samples" "${job[@]}"
}

test_a_file_that_is_edited_in_mid_job_leaves_nothing_stale() {
    serve
    local job=("$model" -t faulty -X "gate=$PWD/gate" -X extra=extra -X copies=1)
    echo before >extra
    held bundle "${job[@]:5}"
    eventually gate_reached 1
    echo after >extra
    touch gate
    ends_with 0 "$client"
    equal "$(cat bundle/copies/0)" after
    echo before >extra
    misses_for "the file extra" "${job[@]}"
}

test_a_file_that_was_looked_for_in_vain_counts() {
    serve
    mkdir net
    echo 'version 1.0; graph g(x) -> (y) { x = external<scalar>(shape = [1, 4]); y = relu(x); }' >net/graph.nnef
    comes_from miss net -t c -o bundle
    cp -r net elsewhere
    comes_from hit elsewhere/ -t c -o bundle
    echo '"y": linear_quantize(min = 0.0, max = 1.0, bits = 8);' >net/graph.quant
    misses_for "the file net/graph.quant" net -t c
}

test_constants_options_and_plugins_count() {
    serve
    graph add.onnx 'input { name: "k" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
        node { op_type: "Add" input: ["x", "k"] output: "y" }'
    mkdir plugins
    cp "$ONNCC_PLUGIN_PATH/faulty.so" plugins
    export ONNCC_PLUGIN_PATH=plugins
    local job=(add.onnx -t faulty --const k=k.pb -X extra=extra)
    tensor k.pb 1 i 2
    echo one >extra
    comes_from miss "${job[@]}" -o bundle
    tensor k.pb 1 'i + 1' 2
    misses_for "the constant k" "${job[@]}"
    echo two >extra
    misses_for "the option extra" "${job[@]}"
    echo >>plugins/faulty.so
    misses_for "the plugin" "${job[@]}"
    misses_for "the setting name, the option retries" "${job[@]}" -X retries=1 --name other
}

# link_plugin_to NUMBER FLAG: the plugin needs a library, which differs with the number.
link_plugin_to() {
    echo "int number = $1;" | cc -shared -fPIC "$2" -o libpart.so -x c -
    [ -e plugins/faulty.so ] || cc -shared -o plugins/faulty.so -fPIC -D_GNU_SOURCE -I"$top/plugin-sdk/include" \
        "$top/tests/plugins/faulty.c" -Wl,--no-as-needed "$PWD/libpart.so"
}

test_the_libraries_that_a_plugin_links_count() {
    serve
    mkdir plugins
    export ONNCC_PLUGIN_PATH=plugins
    link_plugin_to 1 -Wl,--build-id
    comes_from miss "$model" -t faulty -o bundle
    for change in "2 -Wl,--build-id" "3 -Wl,--build-id=none" "4 -Wl,--build-id=none"; do
        link_plugin_to "${change% *}" "${change#* }"
        misses_for "the plugin's libraries" "$model" -t faulty
    done
}

test_a_budget_that_is_given_twice_counts_as_the_last() {
    serve
    comes_from miss "$model" -t c --budget ARENA=1 --budget arena=1M
    exits 1 onncc submit "$model" -t c --budget arena=1M --budget ARENA=1
    comes_from hit "$model" -t c --budget Arena=1M
}

test_a_warning_never_quotes_another_jobs_path() {
    serve
    mkdir one
    echo 'version 1.0; extension ACME_frob; graph g(x) -> (y) { x = external<scalar>(shape = [1]); y = relu(x); }' \
        >one/graph.nnef
    cp -r one two
    for folder in one two one; do
        exits 0 onncc submit $folder -t c --json
        holds ".diagnostics[0].file == \"$folder/graph.nnef\""
    done
    holds '.cache.outcome == "hit"'
    for folder in e n; do # letters of its warning
        cp -r "$top/tests/cases/dynamic-batch-computed-reshape" $folder
        exits 0 onncc submit $folder/model.onnx -t c --json
    done
    warnings_are model.batch-assumed
    holds '.cache.outcome == "hit"'
}

test_what_is_not_kept() {
    serve
    exits 0 onncc submit "$model" -t c --no-cache --json
    holds '.cache == null'
    [ ! -e cache ]
    refuses 3 service.crash Aborted submit "$model" -t faulty -X fault=crash
    refuses 1 quant.needed f32 submit "$model" -t gap9
    truncate -s 500G huge.onnx # far more than can be hashed in time
    refuses 1 file.too-large "the limit is 2 GiB" submit huge.onnx -t c --timeout 20
    answers cache '.entries == 0'
    comes_from miss "$model" -t c
    exits 0 onncc submit "$model" -t c --dump-after legalise
    contains err "# after legalise"
    exits 0 onncc inspect "$model" -t c --json
    holds '.cache.outcome == "miss" and .operators != null'
}

test_identical_jobs_run_once_even_in_two_daemons() {
    serve
    local clients=()
    for copy in 1 2 3 4; do
        held "bundle$copy"
        clients+=("$client")
    done
    eventually answers jobs '[.jobs[].state] | sort == ["duplicate", "duplicate", "duplicate", "running"]'
    answers status '.jobs | [.waiting, .running, .parked] == [0, 1, 3]'
    ONNCC_SOCKET=$PWD/second held bundle5
    clients+=("$client")
    ONNCC_SOCKET=$PWD/second eventually answers jobs '.jobs[0].state == "duplicate"'
    comes_from miss "$model" -t c # the duplicates take no core
    touch gate
    for client in "${clients[@]}"; do
        wait "$client"
    done
    gate_reached 1
    answers status '.counters.deduplicated == 3'
    holds '.cache.deduplicated' bundle5.json
    ONNCC_SOCKET=$PWD/second onncc daemon stop >/dev/null
    for copy in 1 2 3 4 5; do
        diff -r bundle1 "bundle$copy"
    done
}

test_a_duplicate_takes_over_from_a_job_that_is_killed() {
    serve
    held first
    local first=$client
    eventually gate_reached 1
    held second
    eventually answers jobs '.jobs[1].state == "duplicate"'
    kill -KILL "$(cat gate.reached)"
    ends_with 3 "$first"
    touch gate
    ends_with 0 "$client"
    is_right second "$model" -t faulty
}

test_a_damaged_entry_is_a_miss_with_a_warning() {
    serve
    comes_from miss "$model" -t c -o right
    local result index
    result=$(echo cache/results/*.result) index=$(echo cache/results/*.index)
    for damage in "flip $result 1000" "flip $result -100" "flip $result -2" "truncate -s -1 $result" \
        "truncate -s 0 $result" "cp $index $result" "flip $index 90"; do
        $damage
        rm -rf bundle
        comes_from miss "$model" -t c -o bundle
        warnings_are cache.local
        diff -r right bundle
    done
    head -c 40 /dev/urandom >cache/results/ledger
    comes_from hit "$model" -t c -o bundle
    warnings_are
}

test_the_least_recently_used_make_room() {
    serve '{cache: {size_mb: 2}}'
    head -c 300000 /dev/zero >extra
    for name in a b c d e f; do
        comes_from miss "$model" -t faulty -X extra=extra --name $name
        comes_from hit "$model" -t faulty -X extra=extra --name a
        [ "$(du -sk cache | cut -f1)" -le 2064 ]
    done
    comes_from miss "$model" -t faulty -X extra=extra --name b -v
    comes_from miss "$model" -t faulty -X extra=extra -X copies=9
    warnings_are cache.local
    comes_from hit "$model" -t faulty -X extra=extra --name a
}

test_what_run_builds_shares_the_limit() {
    serve '{cache: {size_mb: 1}}'
    local old
    old=cache/objects/$(printf '%064d' 0)
    graph relu.onnx 'node { op_type: "Relu" input: "x" output: "y" }'
    exits 0 onncc submit relu.onnx -t c -o bundle --no-cache
    mkdir -p cache/objects
    head -c 1048576 /dev/zero >"$old"
    export CFLAGS=-O0
    exits 0 onncc run bundle
    [ ! -e "$old" ]
    answers cache '.entries == 0 and .bytes > 0'
    head -c 900000 /dev/zero >"$old"
    exits 0 onncc run bundle -v
    grep -qE 'reused ([1-9][0-9]*) of \1 ' err
    head -c 200000 /dev/zero >extra
    comes_from miss "$model" -t faulty -X extra=extra
    [ ! -e "$old" ]
    answers cache '.entries == 1 and .bytes <= .limit_bytes'
}

test_a_cache_that_cannot_be_written_only_warns() {
    serve
    touch file
    ONNCC_CACHE_DIR=$PWD/file/cache comes_from miss "$model" -t c -o bundle
    warnings_are cache.local
    is_right bundle "$model" -t c
    ONNCC_CACHE_DIR=$PWD/file/cache refuses 3 cache.local "Not a directory" cache clear
}

# Its private daemons see the small disk, which is mounted in a namespace.
on_a_full_disk() {
    mount -t tmpfs -o size=1m none disk
    local job=("$model" -t faulty -X extra=extra --no-daemon)
    comes_from miss "${job[@]}" -o disk/bundle
    cp -r disk/bundle before
    cat /dev/zero >disk/filler 2>/dev/null || true
    echo new >extra
    for _ in miss hit; do
        refuses 3 file.unwritable "No space left" submit "${job[@]}" -o disk/bundle
        diff -r before disk/bundle
        exits 0 onncc submit "${job[@]}" -o roomy
    done
    for room in 0 20 100; do
        truncate -s "-${room}K" disk/filler
        ONNCC_CACHE_DIR=$PWD/disk/cache comes_from miss "${job[@]}" -X copies=1 -o bundle
        warnings_are cache.local
        is_right bundle "${job[@]}" -X copies=1
    done
    rm disk/filler
    ONNCC_CACHE_DIR=$PWD/disk/cache comes_from miss "${job[@]}" -o disk/bundle
    ONNCC_CACHE_DIR=$PWD/disk/cache comes_from hit "${job[@]}" -o disk/bundle
    is_right disk/bundle "${job[@]}"
    mount -o remount,bind,ro disk
    ONNCC_CACHE_DIR=$PWD/disk/cache comes_from hit "${job[@]}" -o bundle
    warnings_are
}

test_a_full_disk() {
    unshare --mount --map-root-user true 2>/dev/null || skip "there are no namespaces to mount a disk in"
    serve
    mkdir disk
    head -c 100000 /dev/zero >extra
    export model scratch
    unshare --mount --map-root-user bash -ec "$(declare -f); on_a_full_disk"
}

# A copy of the programs in the folder theirs, with the plugin x86.
copy_installation() {
    mkdir -p theirs/plugins
    cp "$model" "$build/onncc" "$build/.libs/onnccd" "$build/.libs/libonncc.so.1" theirs
    cp "$build/.libs/onncc/x86.so" theirs/plugins
}

test_another_build_of_onncc_is_a_miss() {
    serve
    copy_installation
    local copy=(env LD_LIBRARY_PATH="$PWD/theirs" ONNCC_PLUGIN_PATH=theirs/plugins theirs/onncc) note
    comes_from miss "$model" -t x86
    exits 0 "${copy[@]}" submit "$model" -t x86 --no-daemon -v
    contains err "cache hit"
    note=$(objdump -h theirs/libonncc.so.1 | awk '$2 == ".note.gnu.build-id" { print $6 }')
    flip theirs/libonncc.so.1 $((0x$note + 20))
    exits 0 "${copy[@]}" submit "$model" -t x86 --no-daemon -v
    contains err "changed: onncc itself"
}

test_another_user_gets_the_same_bytes_and_the_same_key() {
    [ "$(id -u)" = 0 ] || skip "only root can be two users"
    serve
    copy_installation
    chown -R 65534 theirs
    chmod a+rx "$scratch" .
    comes_from miss "$model" -t x86 -o ours
    (cd theirs && env -i HOME=. LD_LIBRARY_PATH="$PWD" ONNCC_PLUGIN_PATH=plugins \
        setpriv --reuid=65534 --clear-groups ./onncc submit model.onnx -t x86 -o bundle --no-daemon --json) >result
    diff -r ours theirs/bundle
    holds ".cache.key == $(jq .cache.key out)" result
}

run_tests
