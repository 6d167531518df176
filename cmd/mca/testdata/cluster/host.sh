#!/bin/sh
# host.sh NAME [COMMAND] is one host of bed.sh's cluster, which dies when this
# process is killed. It runs COMMAND as it boots.
#
# The host is as awkward as real ones. Its first interface is a VPN that leads
# nowhere, it has the docker0 that every other host has, and a login is greeted
# on both outputs.
set -eu
name=$1
address=$(awk -v name="$name" '$2 == name { print $1 }' /etc/hosts)
ip netns add "$name"
there() { ip -n "$name" "$@"; }
there link set lo up
there link add vpn0 up type veth peer name vpn1
there link set vpn1 up
there link add docker0 up type bridge
case $name in x*) bridge=br1 ;; *) bridge=br0 ;; esac
ip link add "$name" up master $bridge type veth peer name eth0 netns "$name"
there link set eth0 up
case $name in
v*)
	there address add "2001:db8:dead::${address##*:}/64" dev vpn0 nodad
	there address add "$address/64" dev eth0 nodad
	;;
*)
	there address add "203.0.113.${address##*.}/24" dev vpn0
	there address add 172.17.0.1/16 dev docker0
	there address add "$address/24" dev eth0
	there route add default via "${address%.*}.1" # which forwards nothing
	;;
esac
mkdir -p /tmp/mca-0
exec nsenter --net="/run/netns/$name" unshare -m -u -p -f --mount-proc --kill-child sh -euc '
	hostname "$0"
	mount -t tmpfs shm /dev/shm
	mount -t tmpfs -o mode=700 runtime /tmp/mca-0
	eval "$1"
	exec /usr/sbin/sshd -D -e -f /dev/null -h "$BED/key" -o AuthorizedKeysFile="$BED/key.pub" -o StrictModes=no -o PidFile=none \
		-o Banner="$BED/banner" -o "ForceCommand=echo Welcome.; eval \"\$SSH_ORIGINAL_COMMAND\""' "$name" "${2:-}"
