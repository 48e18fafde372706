# docker build -t clickrank .                    pipeline step, Dataflow worker and prediction server
# docker build -t clickrank-tpu --target tpu .   training on a TPU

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
# TensorFlow reaches a TPU v5e through libtpu as a plug-in.
ENV NEXT_PLUGGABLE_DEVICE_USE_C_API=true \
    TF_PLUGGABLE_DEVICE_LIBRARY_PATH=/opt/clickrank/lib/python3.11/site-packages/libtpu/libtpu.so
ARG RUN_AS=10001
USER ${RUN_AS}
ENTRYPOINT ["python", "-m", "trainer"]


FROM base AS pipeline
COPY requirements/new-glibc.txt /tmp/pins.txt
COPY --from=wheels /wheels /tmp/wheels
RUN uv pip install --no-deps --find-links /tmp/wheels --requirement /tmp/pins.txt
COPY --from=project /wheels /tmp/project
RUN uv pip install --no-deps /tmp/project/*.whl && uv pip check
COPY --from=beam /opt/apache/beam /opt/apache/beam
# Otherwise Beam's boot program makes an environment of its own, which would not see this one's packages.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ARG RUN_AS=10001
USER ${RUN_AS}
# Dataflow cannot choose a command. Pipeline steps and `clickrank serve` name their own.
ENTRYPOINT ["/opt/apache/beam/boot"]
