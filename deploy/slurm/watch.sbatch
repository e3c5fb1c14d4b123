#!/bin/bash
# Watches every task of a job, and keeps the tape however the job ends:
#
#     sbatch --nodes 2 --ntasks-per-node 8 --gpus-per-node 8 watch.sbatch python train.py
#
# The tape goes to $TAPES/JOB_ID, which all nodes must see; TAPES is by default ./tapes. With WARPTAPE_PUSH set, it also
# goes to that collector.
#
# Before the time limit, this ends the tasks and leaves the script time to finish.
#SBATCH --signal=TERM@120
set -u
trap : TERM # scancel signals the script too
tape=${TAPES:-$PWD/tapes}/$SLURM_JOB_ID

srun --kill-on-bad-exit warptape watch --quiet --output "$tape" -- "$@"
status=$?

if ((status != 0)); then
    # Slurm kills a task together with its writer. The last events are then in a ring, which only that node can read.
    srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --output=none \
        warptape last "$tape"
    warptape last "$tape"
fi
if [[ -n ${WARPTAPE_PUSH:-} ]]; then
    warptape push "$tape"
fi
exit "$status"
