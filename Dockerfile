FROM debian:bookworm-slim AS build
WORKDIR /source
COPY --from=mambaorg/micromamba /usr/bin/micromamba /usr/local/bin/
COPY scripts/install-packages scripts/install-toolchain scripts/
RUN scripts/install-toolchain && scripts/install-packages build
COPY . .
RUN scripts/build \
 && cmake --install build --prefix /opt/jobmill --strip \
 && cmake --install build --prefix /opt/jobmill --component runtime

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends tzdata libcctz2 libfmt9 libnats3.4 \
      libprometheus-cpp-core1.0 libsimdjson14 libspdlog1.10 libsqlite3-0 libssl3 libsystemd0 \
      libyaml-cpp0.7 python3 \
 && rm -rf /var/lib/apt/lists \
 && groupadd --gid 10001 jobmill \
 && useradd --uid 10001 --gid jobmill --home-dir /var/lib/jobmill --no-create-home jobmill \
 && install -d -o jobmill -g jobmill /var/lib/jobmill /run/jobmill \
 && install -d /etc/jobmill/plugins /usr/lib/python3/dist-packages \
 && ln -s /usr/local/lib/jobmill/python/jobmill /usr/lib/python3/dist-packages/
COPY --from=build /opt/jobmill /usr/local
COPY config/jobmill.yaml /etc/jobmill/
RUN python3 -m compileall -q /usr/local/lib/jobmill/python

ENV CONFIGURATION_DIRECTORY=/etc/jobmill STATE_DIRECTORY=/var/lib/jobmill
USER 10001:10001
VOLUME ["/var/lib/jobmill", "/run/jobmill", "/etc/jobmill/plugins"]
HEALTHCHECK --interval=30s --timeout=10s CMD ["jobmill", "stats"]
# The daemon is process 1: it handles its signals and reaps orphans itself.
CMD ["jobmilld", "--socket", "/run/jobmill/jobmill.sock"]
