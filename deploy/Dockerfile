# From the repository's root:
#
#     make wheel
#     docker build -f deploy/Dockerfile -t registry.example/warptape:0.1.0 .
#
# The wheel's build needs only glibc 2.28, so /opt/warptape also runs when it is copied into a job's own image.
#
# Debian withdraws a package's old versions, so none is pinned.
# hadolint global ignore=DL3008
FROM debian:bookworm-slim AS unpacked
RUN apt-get update && apt-get install -y --no-install-recommends unzip
COPY dist/warptape-*.whl /tmp/wheel/
RUN unzip -q /tmp/wheel/warptape-*.whl -d /opt && chmod -R a+rX /opt && chmod a+x /opt/warptape/bin/warptape

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libcurl4 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /data
COPY --from=unpacked /opt/warptape /opt/warptape
ENV PATH=/opt/warptape/bin:$PATH
USER 65532:65532
WORKDIR /data
EXPOSE 8470 9847
ENTRYPOINT ["warptape"]
CMD ["--help"]
