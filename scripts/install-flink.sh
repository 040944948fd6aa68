#!/bin/sh
# install-flink.sh WHEEL JAR: adds the package to `python3`, and the plugin to FLINK_HOME.
set -eu
wheel=${1:?give the path of the wheel}
jar=${2:?give the path of the jar}

install -D -m 644 "$jar" "${FLINK_HOME:?}/plugins/udfmetrics/udfmetrics-flink.jar"
python3 -m pip install --quiet --no-cache-dir --no-index --force-reinstall "$wheel"
