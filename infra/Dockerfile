# From the repository's root:
#   docker build -f infra/Dockerfile -t gpuacs:cpu .
#   docker build -f infra/Dockerfile -t gpuacs:cuda --build-arg CUDA=12 .    (or 13)
# CUDA's compilers come as wheels, and the container runtime brings the driver.
# Python and Ray are pinned, since the nodes of a cluster must match to the patch version.
FROM python:3.12.12-slim

ARG CUDA=""
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MALLOC_MMAP_THRESHOLD_=33554432 \
    MALLOC_TRIM_THRESHOLD_=268435456

# pyproject.toml bounds the other versions.
# hadolint ignore=DL3013
RUN --mount=target=/source \
    pip install --no-cache-dir "ray==2.61.0" "/source[cluster${CUDA:+,cuda$CUDA}]"

# A Ray head probes cloud metadata addresses unless its home has a ray_bootstrap_config.yaml.
RUN useradd --create-home --uid 1000 gpuacs \
    && echo '{}' > /home/gpuacs/ray_bootstrap_config.yaml \
    && install -d -o gpuacs -g gpuacs /data

USER 1000
WORKDIR /data
CMD ["gpuacs", "--help"]
