#!/usr/bin/env bash
#SBATCH --job-name=pathlode
#SBATCH --output=pathlode-%A-%a.log
#
# Runs one shard of a `trace` or `generate` command as a task of a Slurm job array.
# usage: sbatch --array=0-7 slurm.sh 8 FOLDER COMMAND [ARGUMENTS...]
#
# Shard K goes to FOLDER/K. The number of shards is an argument, and not the array's size, so that
# `sbatch --array=5` can run one of them again.
set -euo pipefail

shards=$1 folder=$2 command=$3
shift 3
exec pathlode "$command" --shard "$SLURM_ARRAY_TASK_ID/$shards" --resume \
    -j "${SLURM_CPUS_PER_TASK:-1}" -o "$folder/$SLURM_ARRAY_TASK_ID" "$@"
