#!/usr/bin/env bash
# The c target, cross-built and run on emulated microcontrollers.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"
export CFLAGS="-O2 -std=c99 -Wall -Wextra -Werror"
unset MODEL_CFLAGS LDFLAGS

needs_tools() {
    for tool in arm-none-eabi-gcc riscv64-unknown-elf-gcc qemu-system-arm qemu-system-riscv32; do
        command -v "$tool" >/dev/null || skip "there is no $tool; ./bootstrap check installs it"
    done
}

# libgcc's names for the arithmetic, comparisons and conversions of floats.
links_floats() {
    make -s -C "$1" -j2
    nm "$1/build/harness.elf" | grep -qE '__aeabi_([fd]|u?[il]2[fd])|__[a-z]+[sd]f[0-9sd]?i?$'
}

# verify holds each layer to the interpreter, bit for bit.
check_integers() {
    needs_tools
    with_weights <"$top/tests/networks/float.ir" >model.ir
    tensor samples/x.pb 1 '2 * noise() - 1' 3 3 33 20
    mkdir "a folder"
    TMPDIR="$PWD/a folder" exits 0 onncc verify model.ir -t c -X cpu="$1" --quantize int8 --calibration samples --integer-io -o bundle --json
    holds ".instructions > $(jq .macs bundle/report.json) and .stack_bytes < 2048"
    ! links_floats bundle || fail "floating point is linked"
}

test_floats_and_wide_inputs_run_too() {
    needs_tools
    with_weights <"$top/tests/networks/held.ir" >held.ir
    for cpu in cortex-m4 rv32imac; do
        exits 0 onncc verify held.ir -t c -X cpu="$cpu" --atol 0
        exits 0 onncc verify "$digits/model.onnx" -t c -X cpu="$cpu" --data "$digits/seven" -o bundle-$cpu
        links_floats bundle-$cpu
    done
}

test_an_integer_library_needs_no_c_library_headers() {
    needs_tools
    exits 0 onncc submit "$top/tests/networks/typed.ir" -t c -X cpu=rv32imac -o bundle
    make -s -C bundle build/libmodel.a LIBC_FLAGS=-ffreestanding
    exits 2 make -C bundle CROSS_COMPILE=absent-
    contains err "install gcc-riscv64-unknown-elf"
}

# With a shift of 10 an instruction takes 1,024 ns, so a short layer outlasts 32 bits and SysTick's 24.
check_long_counts() {
    needs_tools
    cat >model.ir <<'END'
onncc-ir 1
graph(%x: f32[80,80]) {
  %y = matmul %x, %x
  return %y
}
END
    exits 0 onncc submit model.ir -t c -X cpu="$1" -o bundle
    make -s -C bundle build/harness
    mkdir in
    head -c 25600 /dev/zero | tr '\0' '?' >in/input_0.raw
    local count
    count=$(bundle/build/harness --in in | jq .instructions)
    sed -i s/shift=0/shift=10/ bundle/build/harness
    exits 0 bundle/build/harness --in in
    holds ".instructions > 3 * 4294967296 and (.instructions / 1024 / $count - 1 | fabs) < 0.0001"
}

test_a_model_too_big_for_the_board_is_refused() {
    needs_tools
    printf 'onncc-ir 1\ngraph(%%x: f32[2200000]) {\n  %%y = neg %%x\n  return %%y\n}\n' >wide.ir
    refuses 1 memory.over-board "bytes of RAM, and the emulated board has" run wide.ir -t c -X cpu=cortex-m4
    ! grep -i "nic\b" err || fail "the emulator's warning is shown"
    sed s/2200000/1100000000/ wide.ir >huge.ir
    refuses 1 memory.over-board "limited to 2 GiB" submit huge.ir -t c -X cpu=rv32imac
    head -c 4400000 /dev/zero | tr '\0' '?' >w.bin
    graph heavy.onnx 'node { op_type: "MatMul" input: "x" input: "w" output: "y" }
        initializer { name: "w" data_type: 1 dims: 2 dims: 550000 data_location: 1
                      external_data { key: "location" value: "w.bin" } }'
    refuses 1 memory.over-board "bytes more flash" run heavy.onnx -t c -X cpu=cortex-m4
    # A real board may have more.
    exits 0 onncc submit heavy.onnx -t c -X cpu=cortex-m4 -o bundle
    make -s -C bundle build/libmodel.a
}

test_mlperf_tiny_is_exact_small_and_quick() {
    needs_tools
    needs_corpus
    for model in "$corpus"/models/tiny/*_qdq; do
        for cpu in rv32imac cortex-m4; do
            rm -rf bundle
            exits 0 onncc verify "$model/model.onnx" -t c -X cpu=$cpu --data "$model/test_data_set_0" -o bundle --json
            ! links_floats bundle || fail "$model links floating point"
        done
        # The emulator's count is the same on every machine.
        [[ $model != */resnet8_qdq ]] || holds ".instructions <= 2 * $(jq .macs bundle/report.json)"
    done
    exits 0 onncc verify "$corpus/models/tiny/vww_qdq/model.onnx" -t c -X cpu=cortex-m4 --optimize memory -o vww
    holds '.memory.arena_bytes <= 32768' vww/report.json
}

for cpu in cortex-m4 cortex-m7 cortex-m33 rv32imac; do
    run_test "integers on $cpu" check_integers "$cpu"
    run_test "long counts on $cpu" check_long_counts "$cpu"
done
run_tests
