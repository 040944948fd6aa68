# docker build -t udfmetrics .                          the daemon
# docker build -t udfmetrics-flink --target flink .     Flink with PyFlink, our package and plugin
#
# The steps are scripts, which the tests run too. See docs/deployment.md.

# An official Flink image on Java 17 or later, to which Python and PyFlink are added.
ARG FLINK_IMAGE=flink:2.3.0-java17
# Or a Flink image of your own, whose `python3` has PyFlink and pip.
ARG PYFLINK_IMAGE=pyflink

FROM debian:bookworm-slim AS deb
WORKDIR /source
COPY . .
RUN scripts/need.sh make && make deb

FROM debian:bookworm-slim AS jar
WORKDIR /source
COPY . .
RUN scripts/need.sh make && make jar

FROM ${FLINK_IMAGE} AS pyflink
USER 0
RUN --mount=source=scripts,target=/mnt/scripts \
    /mnt/scripts/install-pyflink.sh /opt/pyflink && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/pyflink/bin:${PATH}
USER 9999:9999

# The extension is compiled for the very interpreter and C library that will run it.
FROM ${PYFLINK_IMAGE} AS wheel
USER 0
WORKDIR /source
COPY . .
RUN scripts/need.sh g++ python3-dev && python3 -m pip wheel --no-cache-dir --wheel-dir dist .
USER 9999:9999

FROM ${PYFLINK_IMAGE} AS flink
USER 0
RUN --mount=source=scripts,target=/mnt/scripts \
    --mount=from=wheel,source=/source/dist,target=/mnt/wheel \
    --mount=from=jar,source=/source/build,target=/mnt/jar \
    /mnt/scripts/install-flink.sh /mnt/wheel/udfmetrics-*.whl /mnt/jar/udfmetrics-flink.jar
USER 9999:9999

FROM debian:bookworm-slim AS daemon
RUN --mount=source=scripts,target=/mnt/scripts \
    --mount=from=deb,source=/source/dist,target=/mnt/deb \
    /mnt/scripts/install-daemon.sh /mnt/deb/udfmetrics_*.deb
USER 9999:9999
# The only place that the daemon writes to.
VOLUME /run/udfmetrics
EXPOSE 9249
HEALTHCHECK --timeout=10s --start-period=30s CMD ["udfmetrics", "ping"]
ENTRYPOINT ["udfmetrics"]
CMD ["serve"]
