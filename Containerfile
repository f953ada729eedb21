# bawn's image, for the proxy and the init container of `bawn export kubernetes`.
#
#     podman build -t localhost/bawn:0.1.0 .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/dev package deb

FROM ${BASE}
COPY --from=build /source/build-release/*.deb /tmp/
# The package brings its own libraries. The init container uses curl.
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/*.deb ca-certificates curl \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 65532:65532
ENTRYPOINT ["bawn"]
