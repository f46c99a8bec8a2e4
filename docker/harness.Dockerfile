# The whole harness with its sources and compilers, for artifact evaluators and `upsi serve`. From the checkout:
#   docker build -f docker/harness.Dockerfile -t upsi .
ARG BASE=debian:12-slim
FROM ${BASE}

COPY . /upsi
WORKDIR /upsi
RUN apt-get update -qq \
    && apt-get install -qq --no-install-recommends make iproute2 \
    && PIP_NO_CACHE_DIR=1 CCACHE_DISABLE=1 make build \
    && apt-get clean \
    && install -d -m 1777 /data

# HOME is for matplotlib's font cache, whichever user the container runs as. A container sees the USB phones of
# its host, and cannot open them.
ENV PATH=/upsi/.venv/bin:$PATH HOME=/tmp UPSI_FIND_PHONES=0
WORKDIR /data
USER 65534:65534
ENTRYPOINT ["upsi"]
CMD ["reproduce"]
