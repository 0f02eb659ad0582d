#!/usr/bin/env bash
# Jobs on a real Slurm of two nodes, and through ssh. The suite has namespaces for the network, for
# mounts and for processes, so nothing of the cluster can be reached from outside or outlives it.
PATH+=:/usr/sbin
if [ "${1:-}" != --inside ]; then
    # farm.sh takes the same code through the sanitizers.
    [ -z "${SANITIZER_FLAGS:-}" ] || exec echo "1..0 # SKIP not repeated under the sanitizers"
    isolated=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
    for program in slurmctld slurmd srun munged ip; do
        command -v $program >/dev/null || exec echo "1..0 # SKIP $program is not installed"
    done
    "${isolated[@]}" true 2>/dev/null || exec echo "1..0 # SKIP only root can make the namespaces"
    exec "${isolated[@]}" "$0" --inside
fi
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

slurm=$scratch/slurm
home=$scratch/home # the nodes see an empty folder there
export SLURM_CONF=$slurm/slurm.conf

write_slurm_conf() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$slurm/munge.socket
StateSaveLocation=$slurm/state
SlurmdSpoolDir=$slurm/%n
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdPidFile=$slurm/%n.pid
SlurmctldLogFile=$slurm/slurmctld.log
SlurmdLogFile=$slurm/%n.log
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
KillWait=1
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=1
PartitionName=all Nodes=n1,n2 Default=YES
END
}

start_node() {
    mkdir -p "$slurm/$1"
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount sh -c 'mount -t tmpfs none "$1" && cd / && exec slurmd -c -N "$2"' - "$home" "$1"
}

both_nodes_are_idle() {
    [ "$(sinfo -h -N -o %T | xargs)" = "idle idle" ]
}

# Slurm finds no address on a machine that has only lo.
start_cluster() {
    hostname localhost
    ip link set lo up
    ip link add here type veth peer name there
    ip address add 127.1.0.1/24 dev here
    ip link set here up
    mkdir -p "$slurm/state" "$home"
    (umask 077 && head -c 128 /dev/urandom >"$slurm/munge.key")
    munged --force --socket "$slurm/munge.socket" --key-file "$slurm/munge.key" \
        --pid-file "$slurm/munge.pid" --log-file "$slurm/munge.log" --seed-file "$slurm/munge.seed"
    write_slurm_conf
    slurmctld
    start_node n1
    start_node n2
    eventually both_nodes_are_idle
}

# serve_through_srun [SILENCE]
serve_through_srun() {
    serve "{launcher: {command: [\"srun\", \"--quiet\", \"--exclude={lost}\", \"$build/onnccd\", \"--remote-worker\"],
                       environment: {SLURM_CONF: \"$SLURM_CONF\"}, silence_s: ${1:-60}}}"
}

queue_is() {
    [ "$(squeue -h -o %T | sort | xargs)" = "$*" ]
}

test_nodes_need_none_of_the_files() {
    serve_through_srun
    cp -r "$top/tests/cases/external-data" "$digits" "$home"
    cp "$build/tests/plugins/.libs/faulty.so" "$home"
    head -c 3000000 /dev/urandom >"$home/extra"
    equal "$(srun --quiet ls "$home")" ""
    export ONNCC_PLUGIN_PATH=$home
    local float=("$home/external-data/model.onnx" -t faulty -X "extra=$home/extra")
    local int8=("$home/digits/model.onnx" -t gap9 --quantize int8 --calibration "$home/digits/seven")
    comes_from miss "${float[@]}" -o first
    holds '.launch.host | test("^n[12]$")'
    is_right first "${float[@]}"
    comes_from miss "${int8[@]}" -o second
    is_right second "${int8[@]}"
    comes_from hit "${int8[@]}" -o again
    holds '.launch == null'
    answers status '.counters.launched == 2'
}

test_cancelling_reaches_the_cluster() {
    serve_through_srun
    held first --name first
    local first=$client
    held second --name second
    local second=$client
    eventually gate_reached 2
    held third --name third
    eventually queue_is PENDING RUNNING RUNNING
    answers jobs '[.jobs[].state] == ["remote", "remote", "launching"]'
    exits 0 onncc cancel 3
    ends_with 3 "$client"
    eventually queue_is RUNNING RUNNING
    kill -INT "$first"
    kill -KILL "$(onncc jobs --json | jq ".jobs[] | select(.client_pid == $second).worker_pid")"
    ends_with 130 "$first"
    ends_with 3 "$second"
    eventually queue_is
    while read -r pid; do
        eventually is_gone "$pid"
    done <gate.reached
}

# sshd serves the one connection on ssh's own pipe, with keys that are made here.
test_ssh_is_a_launcher_too() {
    command -v sshd >/dev/null || skip "sshd is not installed"
    mount -t tmpfs none /run
    mkdir -m 755 /run/sshd
    ssh-keygen -q -t ed25519 -N "" -f key
    echo "builder $(cat key.pub)" >known_hosts
    printf '%s\n' "HostKey $PWD/key" "AuthorizedKeysFile $PWD/key.pub" "StrictModes no" "UsePAM yes" >sshd.conf
    printf '%s\n' "ProxyCommand $(command -v sshd) -i -f $PWD/sshd.conf" "IdentityFile $PWD/key" \
        "UserKnownHostsFile $PWD/known_hosts" "BatchMode yes" >ssh.conf
    serve "{launcher: {command: [\"ssh\", \"-TF\", \"$PWD/ssh.conf\", \"builder\", \"$build/onnccd\", \"--remote-worker\"]}}"
    comes_from miss "$model" -t x86 -o bundle
    holds '.launch.retries == 0'
    is_right bundle "$model" -t x86
    held cancelled
    eventually gate_reached 1
    exits 0 onncc cancel all
    ends_with 3 "$client"
    eventually is_gone "$(cat gate.reached)"
}

parent_of() {
    awk '/^PPid:/ { print $2 }' "/proc/$1/status"
}

# It comes last, since the node stays down.
test_when_a_node_is_killed_its_job_runs_on_the_other() {
    serve_through_srun 3
    held bundle
    eventually gate_reached 1
    local lost worker watcher
    lost=$(squeue -h -o %N) worker=$(cat gate.reached) watcher=$(parent_of "$worker")
    kill -KILL "$(cat "$slurm/$lost.pid")" "$(parent_of "$watcher")" "$watcher" "$worker" || true
    eventually gate_reached 2
    touch gate
    ends_with 0 "$client"
    cp bundle.json out
    holds ".launch.retries == 1 and .launch.host != \"$lost\""
    warnings_are launch.retried
    eventually queue_is COMPLETING # Slurm knows that the first try is over, and waits for its node
    is_right bundle "$model" -t faulty
    comes_from miss "$model" -t x86 -o next
    is_right next "$model" -t x86
}

if ! (set -e && start_cluster) >"$scratch/cluster.log" 2>&1 </dev/null; then
    tail -n 5 "$scratch/cluster.log" "$slurm"/*.log | sed 's/^/# /'
    echo "Bail out! Slurm did not start"
    exit 1
fi
run_tests
