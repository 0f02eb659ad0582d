#!/usr/bin/env bash
# The plugin ABI of every release still stands.
# shellcheck source=tests/compat/lib.sh
. "$(dirname "$0")/../compat/lib.sh"

sdk=$top/plugin-sdk/include

exported() {
    nm -D --defined-only "$build/.libs/libonncc.so" | sed -n 's/.* T //p' | sort
}

# declared HEADER...: the functions that the library must have for them.
declared() {
    grep -hE '^[a-z]' "$@" | grep -vE '^(static|typedef|__attribute__)' | grep -oE '\bonncc_[a-z_]+\(' | tr -d '(' | sort -u
}

test_the_library_exports_the_listed_symbols_which_are_the_sdks() {
    diff <(exported | sed 's/@.*//' | sort) <(declared "$sdk"/onncc/*.h)
    diff <(exported | sed 's/@.*//' | sort) <(grep -oE '\bonncc_[a-z_*]+;' "$top/plugin-sdk/libonncc.map" | tr -d ';' | sort)
    for plugin in "$build"/.libs/onncc/*.so; do
        equal "$(nm -D --defined-only "$plugin" | awk '{ print $3 }')" onncc_plugin_register
        equal "$(nm -D --undefined-only "$plugin" | grep -c ONNCC_PRIVATE)" 0
    done
}

# A later function must go into a later version, so that an older library refuses its users by name.
keeps_its_symbols() {
    local abi
    abi=$(sed -n 's/^#define ONNCC_ABI_VERSION //p' "$1/include/onncc/plugin.h")
    diff <(declared "$1"/include/onncc/*.h) \
        <(exported | awk -F '@+ONNCC_' -v abi="$abi" '$2 ~ /^[0-9]+$/ && $2 <= abi { print $1 }' | sort)
    [ -e "$build/.libs/libonncc.so.1" ] || fail "the library has another soname"
}

# layout_holds RELEASE INCLUDE_FOLDER
layout_holds() {
    cc -std=c11 -fsyntax-only -I"$2" "$1/layout.c"
}

# runtime_holds RELEASE KERNELS_FOLDER
runtime_holds() {
    cc -std=c11 -fsyntax-only -I"$sdk" -iquote "$2" "$1/runtime.c"
}

keeps_its_layout() {
    runtime_holds "$1" "$top/core/kernels"
    [ "$(getconf LONG_BIT)" = 64 ] || skip "the offsets are for 64 bits"
    layout_holds "$1" "$sdk"
}

# after_edit STATUS HEADER SCRIPT: how the layout of 1.0 fares when sed has changed a header.
after_edit() {
    rm -rf include
    cp -r "$sdk" include
    chmod -R u+w include
    sed -i "$3" "include/onncc/$2"
    ! cmp -s "$sdk/onncc/$2" "include/onncc/$2" || fail "$3 changes nothing"
    exits "$1" layout_holds "$compat/1.0" include
}

test_the_layout_notices_breaks_and_allows_growth() {
    [ "$(getconf LONG_BIT)" = 64 ] || skip "the offsets are for 64 bits"
    after_edit 0 plugin.h 's/^} onncc_option;/int64_t step; &/'
    after_edit 1 plugin.h 's/int64_t min, max;/int64_t max, min;/'
    contains err "onncc_option.min has moved"
    after_edit 1 plugin.h 's/ONNCC_SCHEDULE,/ONNCC_FUSE, &/'
    contains err "ONNCC_SCHEDULE has changed its value"
    after_edit 1 ir.h 's/^} onncc_type;/int64_t layout; &/'
    contains err "onncc_type has changed its size"
    after_edit 1 job.h 's/int64_t amount/double amount/'
    contains err "onncc_stat_add has changed its type"
    after_edit 1 pass.h 's/(\*on_module)(onncc_job \*job/&, int round/'
    contains err "onncc_pass.on_module has moved, or changed its type"
}

test_a_change_to_what_kernels_read_is_noticed() {
    cp -r "$top/core/kernels" kernels
    sed -i 's/second_multiplier/other_multiplier/; s/size_t row_bytes/int row_bytes/' kernels/tiles.h
    exits 1 runtime_holds "$compat/1.0" kernels
    contains err second_multiplier
    contains err "k_transfer.row_bytes has changed its type"
}

# sdk_with INCLUDE_FOLDER: pkg-config describes those headers, and today's library.
sdk_with() {
    printf '%s\n' "embed=$top/plugin-sdk/onncc-embed" "Name: onncc" "Description: frozen" "Version: 1" \
        "Cflags: -I$1" "Libs: -L$build/.libs -lonncc" >onncc.pc
    export PKG_CONFIG_PATH=$PWD ONNCC_PLUGIN_PATH=$PWD:$PWD/acme
}

# runs_its_plugin RELEASE INCLUDE_FOLDER
runs_its_plugin() {
    sdk_with "$2"
    # shellcheck disable=SC2046 # a list of flags
    cc -std=c11 -Wall -Werror -shared -fPIC -o veteran.so "$1/plugin.c" $(pkg-config --cflags --libs onncc)
    exits 0 onncc verify "$1/model.ir" -t veteran -X clock=250 --data "$1/samples" -o bundle
    contains err "from ABI"
    equal "$(cat bundle/note.txt)" "model at 250 MHz"
    contains bundle/model.h "#define MODEL_VETERAN 1"
    holds '.target_stats == {claimed: 1, macs: .macs, planned: 1}' bundle/report.json
    holds 'any(.memory.levels[]; .name == "tcm" and .capacity == 256 and .used > 0)' bundle/report.json
}

runs_its_starter() {
    sdk_with "$1/include"
    tar -xzf "$1/starter.tar.gz"
    make -s -C acme
    exits 0 onncc verify "$1/model.ir" -t acme --quantize int8 --calibration "$1/samples" -o bundle --json
    estimate_is_close
    holds 'any(.layers[]; .macs > 0 and .module != "host")' bundle/report.json
}

for release in "$compat"/*/; do
    name=$(basename "$release")
    run_test "$name keeps its symbols" keeps_its_symbols "$release"
    run_test "$name keeps its layout" keeps_its_layout "$release"
    run_test "a plugin built with $name runs" runs_its_plugin "$release" "$release/include"
    run_test "a plugin written for $name builds" runs_its_plugin "$release" "$sdk"
    run_test "the starter of $name runs" runs_its_starter "$release"
done
run_tests
