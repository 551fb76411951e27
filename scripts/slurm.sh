#!/usr/bin/env bash
# Tries recipes/slurm.sh on a one-node Slurm cluster that lives in namespaces of its own.
# usage: scripts/slurm.sh FOLDER_OF_COMMANDS     (as root)
set -euo pipefail

repository=$(realpath "$(dirname "$0")/..")
if [[ $$ != 1 ]]; then
    # As process 1 of a new namespace, this script takes the daemons with it when it ends.
    exec unshare --net --pid --fork --mount-proc "$0" "$(realpath "$1")"
fi
PATH=$1:/usr/sbin:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
chmod 755 .

start_cluster() {
    ip link set lo up
    # getaddrinfo ignores IPv4 on a machine whose only address is 127.0.0.1.
    ip address add 127.0.0.2/8 dev lo
    mkdir state spool
    mungekey --create --keyfile=munge.key
    munged --force --key-file=munge.key --socket="$folder/munge" --pid-file="$folder/munge.pid" \
        --log-file="$folder/munge.log" --seed-file="$folder/munge.seed"
    export SLURM_CONF=$folder/slurm.conf
    cat >slurm.conf <<END
ClusterName=pathlode
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$folder/munge
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES State=UP
END
    slurmctld
    slurmd -N localhost
}

submit() {
    timeout 300 sbatch --quiet --wait --array="$1" "$repository/recipes/slurm.sh" 3 "${@:2}"
}

# Runs all shards but the middle one, which the merge must name, and then that one.
in_shards() {
    local command=$1 output=$2
    submit 0,2 "$output-shards" "$command" "${@:3}"
    if "$command" --merge "$output-shards"/* -o "$output" 2>refusal || ! grep -q 1/3 refusal; then
        echo "$command --merge did not name the missing shard" >&2
        exit 1
    fi
    submit 1 "$output-shards" "$command" "${@:3}"
    "$command" --merge "$output-shards"/* -o "$output" >/dev/null
}

first_column() {
    cut -d, -f1 | sort
}

start_cluster
gcc -g "$repository/fixtures/project/sign.c" -o sign
{ echo name,args; seq -15 15 | sed 's/.*/t&,&/'; } >suite.csv
in_shards trace traces --suite suite.csv ./sign
mine --quiet traces >/dev/null
diff <(first_column <suite.csv) <(first_column <mined/runs.csv)

subject=(--function tritype "$repository/fixtures/subjects/classic.c")
in_shards generate generated "${subject[@]}"
diff <(generate --quiet --list "${subject[@]}" | first_column) <(first_column <generated/targets.csv)
echo "Slurm ran both commands in shards, and each merge is whole."
