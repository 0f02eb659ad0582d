#!/usr/bin/env bash
# The daemon's life, and jobs that go wrong in it.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

status() {
    onncc status --json | jq -r "$1"
}

has_status() {
    [ "$(status "$1")" = "$2" ]
}

refuses_fault() {
    refuses 3 "$1" "$2" submit "$digits/model.onnx" -t faulty "${@:3}"
}

test_sixteen_clients_start_one_daemon() {
    exits 0 onncc daemon stop
    local clients=()
    for client in $(seq 16); do
        onncc submit "$digits/model.onnx" -t x86 -o "bundle$((client % 8))" >/dev/null &
        clients+=($!)
    done
    for client in "${clients[@]}"; do
        wait "$client"
    done
    equal "$(status .jobs.finished)" 16
    equal "$(grep -F "$ONNCC_SOCKET" /proc/net/unix | grep -c ' 00010000 ')" 1 # the flag of a listener
    equal "$(stat -c %a "$ONNCC_SOCKET")" 700
    (cd bundle0 && sha256sum --quiet -c .onncc-files)
}

test_a_killed_daemon_leaves_nothing_in_the_way() {
    exits 0 onncc daemon start
    local pid
    pid=$(status .pid)
    kill -KILL "$pid"
    eventually is_gone "$pid"
    equal "$(status .running)" false
    exits 0 onncc targets
    equal "$(status .running)" true
}

test_it_leaves_when_idle_and_when_its_socket_is_deleted() {
    ONNCC_IDLE_SECONDS=1 exits 0 onncc daemon restart --json
    eventually is_gone "$(jq .pid out)"
    [ ! -e "$ONNCC_SOCKET" ]
    exits 0 onncc daemon start --json
    rm "$ONNCC_SOCKET"
    eventually is_gone "$(jq .pid out)"
}

test_the_default_socket_is_in_a_private_folder() {
    unset ONNCC_SOCKET
    XDG_RUNTIME_DIR=$PWD exits 0 onncc daemon start --json
    XDG_RUNTIME_DIR=$PWD onncc daemon stop
    equal "$(stat -c '%a %n' "$(dirname "$(jq -r .socket out)")")" "700 $PWD/onncc-$(id -u)"
}

test_another_user_is_not_served() {
    [ "$(id -u)" = 0 ] || skip "only root can be two users"
    exits 0 onncc daemon restart
    cp "$build/onncc" .
    chmod a+rx "$scratch" .
    chmod a+rw "$ONNCC_SOCKET"
    exits 3 setpriv --reuid=65534 --clear-groups ./onncc status
    contains err "another user listens"
    exits 0 onncc daemon stop
}

test_an_unusable_socket_path() {
    echo mine >file
    ONNCC_SOCKET=$PWD/file refuses 3 service.unreachable "is not a socket" targets
    contains file mine
    ONNCC_SOCKET=$PWD/$(printf %0120d 0) refuses 3 service.unreachable "107 bytes" targets
    ONNCC_SOCKET=$PWD/file exits 0 onncc targets --no-daemon
}

test_a_bad_plugin_fails_only_its_own_job() {
    exits 0 onncc daemon start --json
    local pid
    pid=$(jq .pid out)
    refuses_fault service.crash "Aborted" -X fault=crash
    refuses_fault service.crash "Aborted" -X fault=crash --no-daemon
    refuses_fault service.crash "exited with status 0" -X fault=exit
    refuses_fault service.timeout "after 0.5 s" -X fault=hang --timeout 0.5
    refuses_fault pass.failed "without saying why" -X fault=silence
    refuses_fault plugin.misuse "not a path inside" -X fault=escape
    refuses_fault pass.broke-ir "after the pass miscompile" -X fault=mistype -X layer=/0/0.2/Relu
    [ -n "${SANITIZER_FLAGS:-}" ] || refuses_fault service.memory "200 MB" -X fault=greed --memory-limit 200
    exits 0 onncc submit "$digits/model.onnx" -t faulty -X fault=chatter
    equal "$(status .pid)" "$pid"
}

test_an_interrupt_cancels_the_job() {
    onncc submit "$digits/model.onnx" -t faulty -X fault=hang 2>err &
    local client=$! code=0
    eventually has_status .jobs.running 1
    kill -INT "$client"
    wait "$client" || code=$?
    equal "$code" 130
    contains err cancelled
    equal "$(status .jobs.running)" 0
    equal "$(ls)" err
}

test_the_plugin_path_travels_with_the_request() {
    ONNCC_PLUGIN_PATH="" exits 0 onncc daemon restart
    exits 0 onncc targets faulty
    ONNCC_PLUGIN_PATH="" exits 2 onncc targets faulty
}

test_the_first_clients_surroundings_do_not_stick() {
    head -c 2M /dev/zero >extra
    (ulimit -Sf 1024 && PRIVATE=1 exits 0 onncc daemon restart)
    onncc submit "$digits/model.onnx" -t faulty -X fault=snoop -X extra=extra -X copies=1
}

test_a_terminal_gets_a_progress_bar() {
    TERM=xterm script -qec "onncc submit '$digits/model.onnx' -t x86" /dev/null >screen </dev/null
    contains screen "] "
    contains screen "% legalise"
    exits 0 onncc submit "$digits/model.onnx" -t x86
    equal "$(cat err)" ""
}

run_tests
