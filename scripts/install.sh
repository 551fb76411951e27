#!/usr/bin/env bash
# Installs the commands, man pages, completions and manual under a prefix.
# usage: scripts/install.sh FOLDER_OF_COMMANDS PREFIX
set -euo pipefail
umask 022

built=$1 prefix=$2
repository=$(dirname "$0")/..
manual=$prefix/share/doc/pathlode

commands=()
for source in "$repository"/src/bin/*.rs; do
    command=$(basename "$source" .rs)
    installed=$prefix/bin/$command
    if [[ -e $installed ]] && ! grep -q pathlode "$installed"; then
        echo "$installed is another program and stays: use \`pathlode $command\`" >&2
    else
        install -D --strip "$built/$command" "$installed"
        commands+=("$command")
    fi
done
"$built/pathlode" extras "$prefix/share" "${commands[@]}"

mkdir -p "$manual"
cp -R "$repository"/{LICENSE-*,README.md,docs,recipes} "$manual"
