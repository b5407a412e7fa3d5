#!/bin/bash
# Shares a study among the jobs of a Slurm array, which fill one run folder:
#
#     job=$(sbatch --parsable examples/array.sbatch study.toml run)
#     sbatch --dependency="afterok:$job" --wrap "lagrangia report run"
#
# If any job ran out of time, submit the array again: each job goes on from where it stopped.
# If the nodes' GPUs differ, name a `--precision` that all of them have.
# The array must be numbered from 0, without gaps.
#SBATCH --array=0-15
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --time=4:00:00
# A minute before the limit, ask it to save its work.
#SBATCH --signal=B:TERM@60

exec lagrangia run "$1" -o "$2/" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
