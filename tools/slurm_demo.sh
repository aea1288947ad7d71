#!/usr/bin/env bash
# Starts a Slurm of one node, runs the study in this folder through it, and stops it.
#
#   sudo apt-get install slurm-wlm munge iproute2
#   .uv/bin/uv sync --frozen --inexact --extra slurm
#   sudo tools/slurm_demo.sh [TARGET...]
#
# The cluster has network and mount namespaces of its own, with only loopback, so it can neither be
# reached from outside nor touch the machine's own Slurm settings.
set -euo pipefail

if [[ -z "${IN_NAMESPACE:-}" ]]; then
    IN_NAMESPACE=1 exec unshare --net --mount --uts "$0" "$@"
fi

danioflow="$(dirname "$(realpath "$0")")/../.venv/bin/danioflow"
state=$(mktemp -d)
daemons=()
stop() {
    scancel --user=root || true
    kill "${daemons[@]}" || true
    wait
    rm -rf "$state"
}
trap stop EXIT

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name on a machine with only 127.0.0.1

chmod 755 "$state"
mkdir "$state"/{etc,control,node}
cat >"$state/etc/slurm.conf" <<CONF
ClusterName=danioflow
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/control
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
# With no accounting database, squeue must remember a job until Snakemake has asked.
MinJobAge=600
NodeName=localhost CPUs=$(nproc) RealMemory=$(awk '/MemTotal/ {print int($2 / 1100)}' /proc/meminfo)
PartitionName=demo Nodes=ALL Default=YES State=UP
CONF
mount --bind "$state/etc" /etc/slurm

mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" 2>"$state/munged.log" &
daemons+=($!)
for daemon in slurmctld slurmd; do
    sleep 1
    "$daemon" -D 2>"$state/$daemon.log" &
    daemons+=($!)
done
if ! timeout 60 bash -c 'until sinfo -h -o %T | grep -q idle; do sleep 1; done'; then
    tail "$state"/*.log >&2
    exit 1
fi

"$danioflow" run "$@" --workflow-profile slurm --cores "$(nproc)" --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 2
squeue --states=all --noheader --format=%T | sort | uniq -c
