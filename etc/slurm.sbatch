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

# Each task of a job array has its own snapshots, and requeues only itself. For one of the tasks,
# SLURM_JOB_ID is also the id of the whole array.
job=$SLURM_JOB_ID
dir=${CHECKPOINT_DIR:-ckpt} # All nodes must share it.
if [ "$SLURM_ARRAY_TASK_ID" ]; then
	job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
	dir=${dir%/}-$SLURM_ARRAY_TASK_ID
fi

mca run --resume --max-restarts 3 \
	--param checkpoint_dir="$dir" --param checkpoint_interval=auto \
	--param checkpoint_stop_signals=USR2,TERM --param checkpoint_grace=100s "$@" &
run=$!

# The warning reaches only this shell. A cancellation stops the job as well, but for good.
trap 'warned=yes; kill -USR2 $run' USR2
trap 'kill -TERM $run' TERM
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?

if [ $status = 75 ] && [ "$warned" ]; then
	scontrol requeue "$job"
fi
exit $status
