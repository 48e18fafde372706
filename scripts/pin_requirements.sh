#!/usr/bin/env bash
# Rewrites requirements/*.txt from setup.py and requirements/tpu.in.
# Pins that still fit are kept. Arguments go to `uv pip compile`: pass --upgrade-package NAME to move one.
set -euo pipefail
cd "$(dirname "$0")/.."

uv=${UV:-uv}
extra=("$@")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# pin NAME GLIBC PURPOSE ARGUMENTS...: uv keeps the versions that it finds in its output file.
pin() {
  local name=$1 glibc=$2 purpose=$3
  shift 3
  cp "requirements/$name.txt" "$scratch/$name.txt"
  "$uv" pip compile --quiet --no-header --no-annotate --python-version 3.11 \
    --python-platform "x86_64-manylinux_$glibc" --output-file "$scratch/$name.txt" "$@" "${extra[@]}"
  {
    echo "# $purpose Install with --no-deps. Written by \`make pins\`."
    grep -E '^[a-z0-9]' "$scratch/$name.txt"
  } > "requirements/$name.txt"
}

pin new-glibc 2_39 "TFX 1.21 as published, for glibc 2.39 or newer." setup.py
pin old-glibc 2_31 "For glibc 2.31 to 2.38." setup.py --override requirements/overrides.txt
pin dev 2_39 "Tests, linters and benchmarks, on top of either set." setup.py --extra dev \
  --constraint requirements/new-glibc.txt
for name in s3 dask kubeflow mlflow; do
  touch "requirements/$name.txt"
  pin "$name" 2_39 "The extra \`$name\`, on top of either set." setup.py --extra "$name" --constraint requirements/dev.txt
done
echo 'tensorflow[and-cuda]' > "$scratch/gpu.in"
pin gpu 2_39 "CUDA for the GPU image, on top of new-glibc.txt." "$scratch/gpu.in" --constraint requirements/new-glibc.txt
for name in dev s3 dask kubeflow mlflow gpu; do
  grep -vxFf requirements/new-glibc.txt "requirements/$name.txt" > "$scratch/only.txt"
  cp "$scratch/only.txt" "requirements/$name.txt"
done

# tf-keras and TFRS ask for `tensorflow`, whose files would overwrite tensorflow-tpu's.
pin tpu 2_35 "For the TPU image." requirements/tpu.in --no-emit-package tensorflow
