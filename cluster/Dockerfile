# Two images. From the repository's root:
#   docker build -f cluster/Dockerfile -t YOUR_REGISTRY/groupcap:0.3.0 .
#   docker build -f cluster/Dockerfile -t YOUR_REGISTRY/groupcap:0.3.0-gpu --build-arg EXTRAS=train,cluster .
# The first is for the head and CPU workers. The second adds PyTorch, whose wheels bring CUDA's
# libraries, so a GPU node needs only the driver.
FROM python:3.11-slim-bookworm

# Ray's cluster launcher needs rsync and ssh; KubeRay's health probes need wget. PyTorch compiles
# some CUDA operators on first use, through Triton, which needs gcc and the C headers.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        gcc libc6-dev openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY groupcap groupcap
COPY jobs jobs
ARG EXTRAS=cluster
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[${EXTRAS}]" && rm -r groupcap

USER 1000
ENV HOME=/home/ray HF_HOME=/home/ray/models GROUPCAP_CACHE=/home/ray/cache
RUN groupcap prefetch

ENV HF_HUB_OFFLINE=1 RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
