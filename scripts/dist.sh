#!/usr/bin/env bash
# Packs the commands into a tarball and a .deb, and prints their paths.
# usage: scripts/dist.sh FOLDER_OF_COMMANDS OUTPUT_FOLDER
set -euo pipefail
umask 022

built=$1 output=$2
version=$("$built/pathlode" --version | cut -d ' ' -f 2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
"$(dirname "$0")/install.sh" "$built" "$root/usr"
mkdir -p "$output"

name=pathlode-$version-x86_64-linux
tar -C "$root" --transform "s/^usr/$name/" --owner=0 --group=0 --numeric-owner --sort=name \
    -czf "$output/$name.tar.gz" usr
echo "$output/$name.tar.gz"

# Debian's own places and forms.
share=$root/usr/share
gzip -9n "$share"/man/man1/*
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
cat "$share"/doc/pathlode/LICENSE-* >"$share/doc/pathlode/copyright"

# dpkg-shlibdeps only runs in something that looks like a source package.
mkdir "$work/debian" "$root/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/*)
cat >"$root/DEBIAN/control" <<END
Package: pathlode
Version: $version
Architecture: amd64
Maintainer: The Pathlode contributors
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${libraries#*=}
Suggests: gcc, lcov, z3
Section: devel
Priority: optional
Description: trace what tests run, drop redundant ones, generate missing ones
 Works on ordinary x86-64 binaries of C, C++ and Rust programs that were built
 with -g. Provides the commands trace, mine, generate and pathlode.
END
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output/pathlode_${version}_amd64.deb" >/dev/null
echo "$output/pathlode_${version}_amd64.deb"
