# The wheels bring CUDA's libraries, so NVIDIA's smallest image is enough.
FROM nvidia/cuda:13.0.3-base-ubuntu24.04

# Triton builds a small launcher in C at first use. Ubuntu drops superseded versions from its
# archive, so a pin here would only break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/venv/bin:$PATH
WORKDIR /opt/gpubench

COPY docker/requirements.txt ./
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir --no-deps --requirement requirements.txt

COPY pyproject.toml README.md LICENSE ./
RUN --mount=type=bind,source=gpubench,target=/opt/gpubench/gpubench \
    pip install --no-cache-dir --no-deps --no-build-isolation . \
    && pip check

COPY benchmarks benchmarks
COPY tests tests

# Any --user may write here. torch looks its user's name up, which fails for an id that is not in
# /etc/passwd unless USER is set.
RUN install --directory --mode=1777 /cache /results
ENV HOME=/cache \
    USER=gpubench \
    NUMBA_CACHE_DIR=/cache/numba \
    PYTEST_ADDOPTS="-o cache_dir=/cache/pytest"
USER 1000:1000
WORKDIR /results

ENTRYPOINT ["gpubench"]
CMD ["--help"]
