#!/usr/bin/env bash
# Runs a `trace`, `generate` or `pathlode mutate` command in shards under GNU parallel, one core each.
# usage: parallel.sh SHARDS FOLDER COMMAND [ARGUMENTS...]
#
# Shard K goes to FOLDER/K. Run the same line again to redo the shards that failed or were killed.
# parallel takes further options, such as --sshlogin, from $PARALLEL.
set -euo pipefail

shards=$1 folder=$2 command=$3
shift 3
mkdir -p "$folder"
# Each job is a whole quoted line, so that parallel finds no `{}` of its own in an argument.
for ((shard = 0; shard < shards; shard++)); do
    printf '%q ' pathlode "$command" --shard "$shard/$shards" --resume -j 1 -o "$folder/$shard" "$@"
    echo
done | PARALLEL_SHELL=bash parallel --joblog "$folder.joblog" --resume-failed --workdir .
