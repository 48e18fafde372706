# docker build --platform linux/amd64 -t clickrank .                    step, Beam worker and prediction server
# docker build --platform linux/amd64 -t clickrank-gpu --target gpu .   the same with CUDA, to train on GPUs
# docker build --platform linux/amd64 -t clickrank-tpu --target tpu .   training on a TPU

# A Debian-like system with Python 3.11 on PATH and glibc 2.39 or newer. Pass a digest to freeze it.
ARG BASE_IMAGE=python:3.11.14-slim-trixie
# Only Beam's boot program is taken from this. Its version must be that of requirements/new-glibc.txt.
ARG BEAM_IMAGE=apache/beam_python3.11_sdk:2.78.0

FROM ${BEAM_IMAGE} AS beam


FROM ${BASE_IMAGE} AS base
RUN useradd --create-home --uid 10001 clickrank \
    && python3.11 -m venv /opt/clickrank \
    && /opt/clickrank/bin/pip install --no-cache-dir uv==0.13.15
ENV VIRTUAL_ENV=/opt/clickrank \
    PATH=/opt/clickrank/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TF_USE_LEGACY_KERAS=1 \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
WORKDIR /home/clickrank


# pyfarmhash has no wheel, and the compiler stays out of the images.
FROM base AS wheels
RUN apt-get update && apt-get install --yes --no-install-recommends g++
COPY requirements/new-glibc.txt /tmp/pins.txt
RUN pip wheel --no-deps --wheel-dir /wheels "$(grep ^pyfarmhash== /tmp/pins.txt)"


FROM base AS project
COPY . /source
RUN uv build --wheel --out-dir /wheels /source


FROM base AS tpu
COPY requirements/tpu.txt /tmp/pins.txt
RUN uv pip install --no-deps --requirement /tmp/pins.txt
COPY --from=project /wheels /tmp/project
RUN uv pip install --no-deps /tmp/project/*.whl
ARG RUN_AS=10001
USER ${RUN_AS}
ENTRYPOINT ["python", "-m", "trainer"]


FROM base AS frameworks
COPY requirements/new-glibc.txt requirements/s3.txt requirements/dask.txt requirements/kubeflow.txt /tmp/pins/
COPY --from=wheels /wheels /tmp/wheels
RUN cat /tmp/pins/*.txt | uv pip install --no-deps --find-links /tmp/wheels --requirement -
COPY --from=project /wheels /tmp/project
RUN uv pip install --no-deps /tmp/project/*.whl && uv pip check

FROM frameworks AS gpu
COPY requirements/gpu.txt /tmp/pins.txt
RUN uv pip install --no-deps --requirement /tmp/pins.txt
# Vertex AI and GKE mount the driver in /usr/local/nvidia. TensorFlow finds each CUDA wheel but cuSOLVER's.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib:/opt/clickrank/lib/python3.11/site-packages/nvidia/cusolver/lib \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY scripts/check_cuda.py /tmp/
RUN python /tmp/check_cuda.py
ARG RUN_AS=10001
USER ${RUN_AS}
ENTRYPOINT ["python", "-m", "trainer"]

FROM frameworks AS pipeline
COPY --from=beam /opt/apache/beam /opt/apache/beam
# Otherwise Beam's boot program makes an environment of its own, which would not see this one's packages.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
# That program needs root. Without Dataflow, build with --build-arg RUN_AS=10001.
ARG RUN_AS=0
USER ${RUN_AS}
# Dataflow cannot choose a command. Pipeline steps and `clickrank serve` name their own.
ENTRYPOINT ["/opt/apache/beam/boot"]
