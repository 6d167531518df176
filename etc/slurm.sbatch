#!/bin/bash
# A job that outlasts its time limit: sbatch slurm.sbatch PROGRAM [ARG]...
# Two minutes before the limit it takes a snapshot, stops, and requeues itself.
# Submitted again after scancel, it also goes on where it was.
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR2@120
#SBATCH --requeue
#SBATCH --open-mode=append

# The directory must be one that all nodes share.
mca run --resume --max-restarts 3 \
	--param checkpoint_dir="${CHECKPOINT_DIR:-ckpt}" --param checkpoint_interval=auto \
	--param checkpoint_stop_signals=USR2,TERM --param checkpoint_grace=100s "$@" &
run=$!

# The warning reaches only this shell. A cancellation stops the job as well, but for good.
trap 'warned=yes; kill -USR2 $run' USR2
trap 'kill -TERM $run' TERM
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?

if [ $status = 75 ] && [ "$warned" ]; then
	scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
