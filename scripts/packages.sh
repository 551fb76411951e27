#!/usr/bin/env bash
# Installs the system packages that some jobs lack, or says in one line how to.
# usage: scripts/packages.sh demo|test|lint|bench|dist...
set -euo pipefail

is_present() {
    local package=$1 program=$2
    [[ -n $program ]] && command -v "$program" >/dev/null && return
    if command -v dpkg-query >/dev/null; then
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]]
    else
        [[ -z $program ]]
    fi
}

missing=()
while read -r job package program; do
    if [[ " $* " == *" $job "* ]] && ! is_present "$package" "$program"; then
        missing+=("$package")
    fi
done <"$(dirname "$0")/packages.txt"
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
    echo "installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get -qq update || true
    "${as_root[@]}" apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null && exit
fi
echo "Some packages are missing. On Debian or Ubuntu: sudo apt-get install ${missing[*]}" >&2
exit 1
