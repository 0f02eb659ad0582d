#!/usr/bin/env bash
# The daemon as a farm runs it: its configuration, its log, a launcher, and processes that are killed.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

next_job_succeeds() {
    touch gate
    exits 0 onncc submit "$model" -t faulty -X "gate=$PWD/gate" -o bundle
    is_right bundle "$model" -t faulty
}

test_a_mistake_in_the_configuration_is_named() {
    export ONNCC_CONFIG=$PWD/config.json ONNCC_SOCKET=$PWD/socket
    refuses 2 usage.config "cannot read $PWD/config.json" targets
    while IFS='|' read -r text cause; do
        echo "$text" >config.json
        refuses 2 usage.config "$cause" targets
    done <<'END'
{"jobs": 2,}|config.json:1:
{"job": 2}|there is no setting "job"
{"jobs": 0}|"jobs" must be a whole number from 1 up
{"jobs": 1.5}|"jobs" must be a whole number from 1 up
{"limits": 3}|"limits" must be an object
{"launcher": {"command": "srun"}}|"launcher.command" must be a list
{"log": "/nowhere/log"}|cannot open the log
{"shared_cache": {"url": "http://me:hunter2@127.0.0.1"}}|without a password
END
    refuses 2 usage.config "without a password" targets --no-daemon
    equal "$(grep -c hunter2 err)" 0
}

test_a_restart_with_a_mistake_leaves_the_daemon_running() {
    serve
    local pid
    pid=$(onncc status --json | jq .pid)
    exits 0 onnccd --check
    ONNCC_IDLE_SECONDS=soon refuses 2 usage.config "the idle time" daemon restart
    echo '{"job": 2}' >config.json
    refuses 2 usage.config 'no setting "job"' daemon restart
    answers status ".pid == $pid"
}

test_the_users_configuration_is_found_however_it_was_saved() {
    mkdir onncc
    printf '\xef\xbb\xbf{\r\n\t"jobs": 7.0,\r\n\t"limits": {"timeout_s": 0.3}\r\n}' >onncc/config.json
    serve
    ONNCC_CONFIG="" XDG_CONFIG_HOME=$PWD exits 0 onncc daemon restart --json
    holds ".workers == 7 and .config == \"$PWD/onncc/config.json\""
    refuses 3 service.timeout "after 0.3 s" submit "$model" -t faulty -X fault=hang
}

test_jobs_are_listed_cancelled_counted_and_logged() {
    serve '{jobs: 1}'
    held first
    local first=$client
    eventually gate_reached 1
    held second --name second
    eventually answers jobs "[.jobs[] | [.job, .state, .client_pid]] == [[1, \"running\", $first], [2, \"waiting\", $client]]"
    exits 0 onncc jobs
    contains out "compile  faulty     $model"
    exits 0 onncc cancel 2
    ends_with 3 "$client"
    holds '.diagnostics[0] | .id == "service.cancelled" and has("remedy")' second.json
    refuses 2 usage.job "there is no job 2" cancel 2
    exits 0 onncc cancel all
    ends_with 3 "$first"
    cp "$model" $'odd "name\n.onnx'
    comes_from miss odd* -t c -o bundle
    exits 3 onncc submit "$model" -t faulty -X fault=crash
    answers status '.counters | .cancelled == 2 and .done == 1 and .failed == 1 and .crashes == 1'
    jq -s 'map(select(.event == "job.finished"))' log >out
    holds 'map([.job, .outcome]) == [[2, "cancelled"], [1, "cancelled"], [3, "done"], [4, "failed"]]'
    holds '.[2].model == "odd \"name\n.onnx" and .[2].cache.outcome == "miss" and .[3].diagnostics == ["service.crash"]'
    truncate -s 16M log
    exits 0 onncc targets c
    equal "$(stat -c %s log.1) $(jq -r .event log | xargs)" "16777216 job.started job.finished"
}

test_a_client_waits_for_room_in_the_queue() {
    serve '{jobs: 1, limits: {queue: 1}}'
    local clients=()
    for name in a b c; do
        held $name --name $name
        clients+=("$client")
    done
    eventually answers status '.counters.busy > 0'
    touch gate
    for client in "${clients[@]}"; do
        wait "$client"
    done
}

test_a_worker_is_killed() {
    serve
    held bundle
    eventually gate_reached 1
    kill -KILL "$(cat gate.reached)"
    ends_with 3 "$client"
    holds '.diagnostics[0] | .id == "service.crash" and (.message | contains("Killed"))' bundle.json
    [ ! -e bundle ]
    next_job_succeeds
}

test_the_daemon_is_killed() {
    serve
    held bundle
    eventually gate_reached 1
    kill -KILL "$(onncc status --json | jq .pid)"
    ends_with 3 "$client"
    holds '.diagnostics[0].id == "service.lost"' bundle.json
    eventually is_gone "$(cat gate.reached)"
    [ ! -e bundle ]
    next_job_succeeds
}

test_a_client_is_killed() {
    serve
    held bundle
    eventually gate_reached 1
    kill -KILL "$client"
    eventually is_gone "$(cat gate.reached)"
    eventually answers status '.counters.cancelled == 1'
    [ ! -e bundle ]
    next_job_succeeds
}

is_whole() {
    (cd "$1" && sha256sum --quiet -c .onncc-files)
}

# kill_worker_when COMMAND...: submits a bundle of many files, and strikes as soon as that succeeds.
kill_worker_when() {
    rm -f gate gate.reached
    held bundle -X extra=extra -X copies=2000 --no-cache
    eventually gate_reached 1
    local worker
    worker=$(cat gate.reached)
    touch gate
    until "$@" || [ ! -e "/proc/$worker" ]; do :; done >/dev/null
    kill -KILL "$worker" 2>/dev/null || true
    wait "$client" || true
    flock bundle true
}

has_new_copy() {
    read -r line <bundle/copies/0 && [ "$line" = new ]
}

test_a_worker_is_killed_while_it_writes_the_bundle() {
    serve
    echo old >extra
    exits 0 onncc submit "$model" -t faulty -X extra=extra -X copies=2000 -o bundle
    echo new >extra
    kill_worker_when has_new_copy
    is_whole bundle
    equal "$(cat bundle/copies/1999)" new
    echo newer >extra
    kill_worker_when compgen -G 'bundle/.onncc-staging-*'
    is_whole bundle
    next_job_succeeds
}

# serve_through SCRIPT [SETTING...]: the launcher is a shell, as ssh's far end is. $0 is the worker.
serve_through() {
    serve "{launcher: {command: [\"sh\", \"-c\", $(jq -Rs . <<<"$1"), \"$build/onnccd\", \"{lost}\"], ${2:-}}}"
}

# shellcheck disable=SC2016 # for the launcher's shell
plain='exec "$0" --remote-worker'

test_a_launched_job_is_the_same_job() {
    serve_through "printf 'Welcome!\n{\"last\": \"login\"}\n\$ '; $plain"
    cp -r "$digits/seven" samples
    local job=("$model" -t c --quantize int8 --calibration samples)
    comes_from miss "${job[@]}" -o bundle
    holds '.launch.retries == 0 and .bundle == "bundle"'
    is_right bundle "${job[@]}"
    comes_from hit "${job[@]}" -o bundle
    cp samples/image.npy samples/more.npy
    comes_from miss "${job[@]}" -o bundle
    exits 0 onncc inspect "$model" -t c --json --no-cache
    holds '.launch != null and .macs > 0'
    exits 0 onncc submit "$model" -t faulty -X fault=chatter
    refuses 1 file.unreadable "No such file" submit absent.onnx -t c
    refuses 1 file.unreadable "is a folder" submit "$model" -t faulty -X extra=samples
}

test_a_launched_job_that_goes_wrong_is_not_tried_again() {
    serve_through "$plain"
    refuses 3 service.crash "died: Aborted" submit "$model" -t faulty -X fault=crash
    refuses 3 service.crash "exited with status 0" submit "$model" -t faulty -X fault=exit
    [ -n "${SANITIZER_FLAGS:-}" ] ||
        refuses 3 service.memory "200 MB" submit "$model" -t faulty -X fault=greed --memory-limit 200
    answers status '.counters.retries == 0'
}

# As with ssh, no signal reaches the worker: it has only the end of its input to go by.
test_time_in_a_queue_is_free_and_a_timeout_reaches_the_worker() {
    serve_through "sleep 2.1; exec 3<&0; setsid \"\$0\" --remote-worker <&3 & wait"
    refuses 3 service.timeout "after 2 s" submit "$model" -t faulty -X "gate=$PWD/gate" --timeout 2
    eventually is_gone "$(cat gate.reached)"
    gate_reached 1
}

test_a_node_that_falls_silent_is_lost() {
    serve_through "echo \"\$1\" >>$PWD/excluded; $plain" "silence_s: 2"
    held bundle
    eventually gate_reached 1
    sleep 2.2 # a long job is no silence
    gate_reached 1
    kill -STOP "$(awk '/^PPid:/ { print $2 }' "/proc/$(cat gate.reached)/status")"
    eventually gate_reached 2
    touch gate
    ends_with 0 "$client"
    holds ".launch.retries == 1 and .launch.host == \"$(tail -n 1 excluded)\"" bundle.json
    is_right bundle "$model" -t faulty
}

test_launchers_that_do_not_work() {
    serve_through "echo no such partition >&2" "retries: 1"
    refuses 3 launch.failed "no such partition" submit "$model" -t c
    contains err "    no such partition [launch.retried]"
    answers status '.counters.retries == 1'
    serve '{launcher: {command: ["/nowhere/srun"]}}'
    refuses 3 launch.failed "cannot start /nowhere/srun: No such file" submit "$model" -t c
    answers status '.counters.retries == 0'
    serve_through "exec sleep 100" "wait_s: 0.1"
    refuses 3 launch.failed "raise launcher.wait_s" submit "$model" -t c
    answers status '.counters.retries == 0'
    serve_through "\"\$0\" --remote-worker | sed -u 's/\"build\":\"./\"build\":\"x/'"
    refuses 3 launch.version "build x" submit "$model" -t c
    serve_through "\"\$0\" --remote-worker | sed -u 's/#include/#inclood/'"
    refuses 3 launch.damaged "damaged on its way" submit "$model" -t c
    answers cache '.entries == 0'
}

test_the_systemd_unit_starts_a_daemon_that_logs() {
    serve
    onncc daemon stop >/dev/null
    local command
    command=$(sed -n 's/^ExecStart=".*onnccd"/onnccd/p' "$build/daemon/onnccd.service")
    $command 2>journal &
    eventually answers status '.idle_s == 0'
    exits 0 onncc targets c
    kill -TERM $!
    wait $!
    equal "$(jq -r .event journal | xargs)" "daemon.started job.started job.finished daemon.stopped"
}

run_tests
