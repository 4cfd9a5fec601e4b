#!/bin/sh
# ensure.sh "PROGRAM..." DEBIAN_PACKAGE OTHER_PACKAGE
# Installs a package with the system's package manager, unless one of the programs is here already.
set -eu

has() { command -v "$1" >/dev/null; }

for program in $1; do
    if has "$program"; then exit 0; fi
done

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

if has apt-get; then install="$sudo apt-get update -qq && $sudo apt-get install -y -qq $2"
elif has dnf; then install="$sudo dnf install -y $3"
elif has pacman; then install="$sudo pacman -S --noconfirm $3"
elif has apk; then install="$sudo apk add $3"
elif has brew; then install="brew install $3"
else
    echo "None of these is on PATH: $1. Install one, then try again." >&2
    exit 1
fi

echo "None of these is on PATH: $1. Installing one with: ${install# }"
eval "$install"
