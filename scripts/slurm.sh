#!/usr/bin/env bash
# A one-node Slurm for the tests, on Debian or Ubuntu, as root. It keeps all its state in DIR.
#   scripts/slurm.sh start DIR    installs what is missing and starts it; then set SLURM_CONF=DIR/slurm.conf
#   scripts/slurm.sh stop DIR
set -euo pipefail
action=${1:?start or stop}
mkdir -p "${2:?a folder}"
dir=$(realpath "$2")
export SLURM_CONF=$dir/slurm.conf PATH=$PATH:/usr/sbin

stop() {
  [[ -f $dir/slurmctld.pid ]] || return 0
  timeout 5 scancel --user="$(id -un)" || true
  for daemon in slurmd slurmctld munged; do
    pid=$(cat "$dir/$daemon.pid" 2>/dev/null) || continue
    if [[ $(cat "/proc/$pid/comm" 2>/dev/null) == "$daemon" ]]; then
      kill "$pid"
      timeout 5 tail --pid="$pid" --sleep-interval=0.1 --follow /dev/null || true
    fi
    rm -f "$dir/$daemon.pid"
  done
}

start() {
  if ! hash slurmctld slurmd sbatch munged 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge
  fi
  rm -rf "$dir/state" "$dir/spool" "$dir/munge.key"
  mkdir "$dir/state" "$dir/spool"
  chmod 755 "$dir"
  (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
  host=$(hostname -s) port=$((20000 + RANDOM % 10000))
  # The node claims more cores than it may have, so that small jobs need not wait for each other.
  cat >"$SLURM_CONF" <<END
ClusterName=gelato
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.socket,cred_expire=5
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=16 RealMemory=16000
PartitionName=main Nodes=$host Default=YES State=UP
PartitionName=other Nodes=$host State=UP
END
  munged --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" --pid-file="$dir/munged.pid" \
    --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
  slurmctld
  slurmd
  for _ in {1..60}; do
    [[ $(sinfo --noheader --partition=main --format=%t 2>/dev/null) == idle ]] && return
    sleep 0.5
  done
  tail "$dir"/slurm*.log >&2
  echo "Slurm did not come up" >&2
  return 1
}

stop
[[ $action == stop ]] || start
