#!/bin/sh
# Runs a command with a Slurm cluster of three nodes. Start it as root under
# unshare -n -m -u -p -f --mount-proc, so that the cluster has a network of its
# own and ends with the command.
set -eu
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
chmod 755 "$dir"
hostname head
echo '127.0.0.1 localhost head' >"$dir/hosts"
mount --bind "$dir/hosts" /etc/hosts
ip link set lo up
ip link add br0 type bridge # name lookup wants one address besides loopback
ip address add 192.0.2.1/24 dev br0
ip link set br0 up

head -c 64 /dev/urandom >"$dir/key"
chmod 600 "$dir/key"
munged --force --socket="$dir/munge" --key-file="$dir/key" --pid-file="$dir/munge.pid" --log-file="$dir/munge.log" --seed-file="$dir/seed"

export SLURM_CONF="$dir/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$dir/munge
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/slurmctld.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdSpoolDir=$dir/spool-%n
SlurmdPidFile=$dir/%n.pid
SlurmdLogFile=$dir/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
ReturnToService=2
NodeName=n[1-3] NodeHostname=head NodeAddr=127.0.0.1 Port=[7001-7003] CPUs=4
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE
END
slurmctld
for node in n1 n2 n3; do slurmd -N $node; done
timeout 60 srun --quiet -N 3 true || { tail "$dir"/*.log >&2; exit 1; }
"$@"
