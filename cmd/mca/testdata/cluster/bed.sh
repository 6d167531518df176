#!/bin/sh
# Runs a command on the head node of a cluster whose hosts n1, n2 and n3 run sshd
# and Slurm. Start it as root under unshare -n -m -u -p -f --mount-proc, so that
# the cluster has a network of its own and ends with the command.
set -eu
BED=$(mktemp -d)
export BED SLURM_CONF="$BED/slurm.conf"
trap 'rm -rf "$BED"' EXIT
chmod 755 "$BED"
mount -t tmpfs run /run
mkdir /run/sshd

# Hosts h20 to h99 and m120 to m199 have IPv4 addresses, v100 to v109 IPv6 ones, and x110 to x119 are on a
# network apart.
hostname head
{
	echo 127.0.0.1 localhost
	echo 192.0.2.1 head
	for n in 1 2 3; do echo 192.0.2.1$n n$n; done
	for n in $(seq 20 99); do echo 192.0.2.$n h$n; done
	for n in $(seq 100 109); do echo 2001:db8::$n v$n; done
	for n in $(seq 110 119); do echo 198.51.100.$n x$n; done
	for n in $(seq 120 199); do echo 192.0.2.$n m$n; done
} >"$BED/hosts"
mount --bind "$BED/hosts" /etc/hosts
echo 0 >/proc/sys/net/ipv4/ip_forward
ip link set lo up
ip link add br0 up type bridge
ip link add br1 up type bridge
# Left alone, a bridge changes its own address as hosts come and go.
ip link set br0 address 02:00:00:00:00:01
ip link set br1 address 02:00:00:00:00:02
ip address add 192.0.2.1/24 dev br0
ip address add 2001:db8::1/64 dev br0 nodad
ip address add 198.51.100.1/24 dev br1

ssh-keygen -q -t ed25519 -N '' -f "$BED/key"
echo 'Authorized use only.' >"$BED/banner"
cat >"$BED/ssh_config" <<END
IdentityFile $BED/key
IdentitiesOnly yes
UserKnownHostsFile $BED/known_hosts
KexAlgorithms curve25519-sha256
END
echo "* $(cat "$BED/key.pub")" >"$BED/known_hosts"
mount --bind "$BED/ssh_config" /etc/ssh/ssh_config

head -c 64 /dev/urandom >"$BED/munge.key"
chmod 600 "$BED/munge.key"
munged --force --socket="$BED/munge" --key-file="$BED/munge.key" --pid-file="$BED/munge.pid" --log-file="$BED/munge.log" --seed-file="$BED/seed"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$BED/munge,cred_expire=5
StateSaveLocation=$BED/state
SlurmctldPidFile=$BED/slurmctld.pid
SlurmctldLogFile=$BED/slurmctld.log
SlurmdSpoolDir=$BED/spool-%n
SlurmdPidFile=$BED/%n.pid
SlurmdLogFile=$BED/%n.log
TmpFS=$BED/tmp-%n
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
ReturnToService=2
NodeName=n[1-3] CPUs=4
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE
END
slurmctld
for node in n1 n2 n3; do
	mkdir "$BED/tmp-$node"
	sh "$(dirname "$0")/host.sh" $node slurmd >"$BED/$node.sshd.log" 2>&1 &
done
timeout 60 srun --quiet -N 3 true || { tail "$BED"/*.log >&2; exit 1; }
"$@"
