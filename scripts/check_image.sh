#!/usr/bin/env bash
# Builds the Dockerfile's targets with buildah on a Debian 13 tree, then runs the pipeline in the main one and
# its training job in the TPU one. Needs buildah and what debian13_tree.sh needs, but no container registry.
# BEAM_IMAGE names Beam's real SDK image. CACHE_DIR keeps the layers for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
command -v buildah > /dev/null || { echo "error: install buildah first." >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
storage=${CACHE_DIR:-$scratch/storage}
export BUILDAH_ISOLATION=chroot

# The overlay driver leaves a mount behind, so buildah runs in a mount namespace of its own.
tool() {
  unshare --mount ${namespaces:+"$namespaces"} buildah --root "$storage/root" --runroot "$scratch/run" \
    --storage-driver "${STORAGE_DRIVER:-overlay}" "$@"
}

image_from_folder() {
  local container
  container=$(tool from scratch)
  tool copy --quiet "$container" "$2" /
  tool config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    --env={SSL_CERT_FILE,PIP_CERT}=/etc/ssl/certs/ca-certificates.crt "$container"
  tool commit --quiet --rm "$container" "$1"
}

if ! tool images debian13 &> /dev/null; then
  scripts/debian13_tree.sh "$scratch/debian13"
  image_from_folder debian13 "$scratch/debian13"
  mkdir -p "$scratch/beam/opt/apache/beam"
  cp /bin/false "$scratch/beam/opt/apache/beam/boot"
  image_from_folder beam-stand-in "$scratch/beam"
fi

build() {
  tool build --layers --target "$1" --tag "clickrank-$1" \
    --build-arg BASE_IMAGE=localhost/debian13 --build-arg BEAM_IMAGE="${BEAM_IMAGE:-localhost/beam-stand-in}" .
}

build pipeline
mkdir --mode 777 "$scratch/data"
container=$(tool from clickrank-pipeline)
[ "$(tool run "$container" id -u)" -eq 0 ] # As Beam's boot program needs it.
tool run "$container" test -x /opt/apache/beam/boot
tool run --user 10001 --volume "$scratch/data:/data" "$container" bash -c "$(cat scripts/release_a_model.sh)" - clickrank /data
tool rm "$container"
echo "The pipeline image released a model."

build gpu # Its build fails unless TensorFlow can open each CUDA library.

build tpu
# As it loads, libtpu asks the cloud's metadata server for its TPU. So it goes, and so does the network.
container=$(tool from clickrank-tpu)
tool run --user root "$container" bash -ec '
  cd /opt/clickrank/lib/python3.11/site-packages
  test -f libtpu/libtpu.so # A v5e job names this file.
  rm -r libtpu'
# shellcheck disable=SC2016
namespaces=--net tool run --volume "$scratch/data:/data" "$container" bash -ec '
  python -c "import clickrank.storage.gcs"
  cd /data/work/store/models/*
  mv job.json /tmp && rm -r ./*
  python -m trainer --job /tmp/job.json
  test -s training/result.json'
tool rm "$container"

echo "The TPU image trained that model again on a CPU."
[ -n "${BEAM_IMAGE:-}" ] || echo "Beam's boot program was a stand-in, so the entry point for Dataflow was not run."
