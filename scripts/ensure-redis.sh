#!/bin/sh
# Installs Redis or Valkey with the system's package manager, unless one is here already.
set -eu

has() { command -v "$1" >/dev/null; }

if has redis-server || has valkey-server; then exit 0; fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

if has brew; then install="brew install valkey"
elif has apt-get; then install="$sudo apt-get update -qq && $sudo apt-get install -y -qq redis-server"
elif has dnf; then install="$sudo dnf install -y valkey"
elif has pacman; then install="$sudo pacman -S --noconfirm valkey"
elif has apk; then install="$sudo apk add valkey"
else
    echo "Neither redis-server nor valkey-server is on PATH. Install one, then try again." >&2
    exit 1
fi

echo "Neither redis-server nor valkey-server is on PATH. Installing one with: ${install# }"
eval "$install"
