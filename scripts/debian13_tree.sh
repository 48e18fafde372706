#!/usr/bin/env bash
# Usage: debian13_tree.sh DIR. Makes a minimal Debian 13 system in DIR, with git, and Python 3.11 in
# /usr/local as in Python's own images. It has no compiler. Needs root, mmdebstrap and micromamba.
set -euo pipefail
tree=$1

for program in mmdebstrap micromamba; do
  command -v "$program" > /dev/null || { echo "error: install $program first." >&2; exit 1; }
done

mmdebstrap --quiet --variant=minbase --include=ca-certificates,git trixie "$tree"

# Debian 13 has no Python 3.11 of its own.
micromamba create --yes --quiet --always-copy --channel conda-forge \
  --prefix "$tree/python" --relocate-prefix /usr/local python=3.11
cp -a --remove-destination "$tree/python/"{bin,include,lib} "$tree/usr/local/"
rm -rf "$tree/python"

# The tree reaches the network as this machine does, so it trusts the same certificates.
cp /etc/ssl/certs/ca-certificates.crt "$tree/etc/ssl/certs/ca-certificates.crt"
cp /etc/hosts "$tree/etc/hosts"
