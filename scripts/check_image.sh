#!/usr/bin/env bash
# Builds both targets of the Dockerfile with buildah on a Debian 13 tree, then runs the pipeline in one and
# loads the trainer in the other. Needs buildah and what debian13_tree.sh needs, but no container registry.
# BEAM_IMAGE names Beam's real SDK image. CACHE_DIR keeps the layers for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
command -v buildah > /dev/null || { echo "error: install buildah first." >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
storage=${CACHE_DIR:-$scratch/storage}
export BUILDAH_ISOLATION=chroot

# The overlay driver leaves a mount behind, so all of this runs in a mount namespace of its own.
tool() {
  unshare --mount buildah --root "$storage/root" --runroot "$scratch/run" \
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

for target in pipeline tpu; do
  tool build --layers --target "$target" --tag "clickrank-$target" \
    --build-arg BASE_IMAGE=localhost/debian13 --build-arg BEAM_IMAGE="${BEAM_IMAGE:-localhost/beam-stand-in}" .
done
built=$SECONDS

container=$(tool from clickrank-pipeline)
[ "$(tool run "$container" id -u)" -ne 0 ]
tool run "$container" test -x /opt/apache/beam/boot
tool run "$container" bash -c "$(cat scripts/release_a_model.sh)" - clickrank
tool rm "$container"

# With no TPU to open, the plug-in stays off.
container=$(tool from clickrank-tpu)
# shellcheck disable=SC2016
tool run "$container" bash -ec '
  test -f "$TF_PLUGGABLE_DEVICE_LIBRARY_PATH"
  unset TF_PLUGGABLE_DEVICE_LIBRARY_PATH NEXT_PLUGGABLE_DEVICE_USE_C_API
  python -c "import clickrank.storage.gcs, trainer.task"
  python -m trainer --help'
tool rm "$container"

echo "Built both images in $built s. The pipeline released a model in its image, and the trainer loads in the TPU's."
[ -n "${BEAM_IMAGE:-}" ] || echo "Beam's boot program was a stand-in, so the entry point for Dataflow was not run."
