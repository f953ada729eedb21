# bawn's image, for the proxy and the init container of `bawn export kubernetes`, and for
# `bawn export devcontainer --bawn-image`. The build is static, since both copy it to other images.
#
#     podman build -t localhost/bawn:0.1.0 .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/dev package tarball \
    && mkdir /prefix \
    && tar -C /prefix --strip-components=1 -xf /source/build-release/bawn-*-linux-*.tar.gz

FROM ${BASE}
# The init container uses curl.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /prefix /usr
USER 65532:65532
ENTRYPOINT ["bawn"]
