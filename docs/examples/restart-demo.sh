#!/bin/sh
# Takes a snapshot of heat, kills it, and restarts it on another btl and number
# of ranks. The checksum must be that of a run that was left alone.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
heat="bin/heat -size 512 -steps 24000"
say() { printf '\n$ %s\n' "$*"; }

say "mca run -n 4 --param checkpoint_dir=ckpt $heat &"
mkfifo "$work/out"
bin/mca run -n 4 --param checkpoint_dir="$work/ckpt" $heat >"$work/out" &
job=$!
exec 3<"$work/out"
for _ in heading first-step; do read -r line <&3 && echo "$line"; done

say "mca checkpoint ckpt"
bin/mca checkpoint "$work/ckpt"

say "kill -KILL $job"
kill -KILL $job
wait $job 2>/dev/null || true

say "mca restart -n 3 --param btl=tcp ckpt"
bin/mca restart -n 3 --param btl=tcp "$work/ckpt" | tee "$work/restarted"

say "mca run -n 2 $heat | grep checksum"
bin/mca run -n 2 $heat | grep checksum | tee "$work/undisturbed"
grep -qxFf "$work/undisturbed" "$work/restarted"
printf '\nThe checksums are the same.\n'
