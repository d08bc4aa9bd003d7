# From the repository's root: docker build -f deploy/Dockerfile -t weir .
FROM debian:12-slim AS build
WORKDIR /src
COPY . .
RUN ./dev package

# For the Kubernetes manifests: --target etcd -t weir-etcd
FROM debian:12-slim AS etcd
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends etcd-server && rm -rf /var/lib/apt/lists/*
USER 9999:9999
ENTRYPOINT ["etcd"]

FROM debian:12-slim
# The user has a fixed number, so that volumes keep their owner. New volumes take theirs from these folders.
# hadolint ignore=DL3008
RUN --mount=type=bind,from=build,source=/src/build/release,target=/built \
    groupadd --gid 9999 weir && useradd --uid 9999 --gid weir --home-dir /var/lib/weir weir \
    && install -d -o weir -g weir /var/lib/weir /checkpoints /secrets \
    && apt-get update && apt-get install -y --no-install-recommends /built/weir_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 9999:9999
WORKDIR /var/lib/weir
EXPOSE 6121 6123 8081
CMD ["weir", "--help"]
