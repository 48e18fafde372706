#!/usr/bin/env bash
# Usage: check_install.sh [CASE...]. Installs the last commit with the README's command into a new
# environment, and releases a model with it. The cases are host-wheel, host-git, debian13-wheel and
# debian13-git; by default all. Those on Debian 13 need what debian13_tree.sh needs.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
python=${PYTHON:-python3.11}
cases=("$@")
[ $# -gt 0 ] || cases=(host-wheel host-git debian13-wheel debian13-git)

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
share=$scratch/share
tree=$scratch/debian13

git clone --quiet "$repository" "$share/source"
"$python" -m venv "$scratch/builder"
"$scratch/builder/bin/pip" wheel --quiet --no-deps --wheel-dir "$share" "$share/source"

# shellcheck disable=SC2016  # The inner shell expands these.
steps='cd "$1"
  "$2" -m venv env && env/bin/pip install --no-deps "$3" && env/bin/clickrank-setup || exit
  mkdir user
  source/scripts/release_a_model.sh "$PWD/env/bin/clickrank" user'

on_host() { bash -ec "$steps" - "$share" "$python" "$1"; }

# The mounts live in a namespace of their own, so they are gone before the tree is removed.
on_debian13() {
  [ -d "$tree" ] || "$repository/scripts/debian13_tree.sh" "$tree"
  mkdir -p "$tree$share"
  # shellcheck disable=SC2016
  unshare --mount bash -ec '
    for folder in /dev /proc /sys "$2"; do mount --rbind "$folder" "$1$folder"; done
    exec chroot "$1" "${@:3}"' - "$tree" "$share" \
    env -i HOME=/root PATH=/usr/local/bin:/usr/bin LANG=C.UTF-8 UV_CACHE_DIR="$share/cache" \
    {SSL_CERT_FILE,PIP_CERT}=/etc/ssl/certs/ca-certificates.crt \
    bash -ec "$steps" - "$share" python3.11 "$1"
}

results=()
for name in "${cases[@]}"; do
  case $name in
    host-wheel | debian13-wheel) source=$(echo "$share"/clickrank-*.whl) ;;
    host-git | debian13-git) source=git+file://$share/source ;;
    *) echo "error: there is no case '$name'." >&2; exit 2 ;;
  esac
  echo "== $name"
  started=$SECONDS
  "on_${name%-*}" "$source"
  rm -rf "$share/env" "$share/user"
  results+=("$name: installed and released a model in $((SECONDS - started)) s")
done
printf '%s\n' "${results[@]}"
