#!/bin/sh
# install-pyflink.sh DIRECTORY: makes a Python environment with the PyFlink that fits FLINK_HOME.
set -eu
environment=${1:?give a directory for the environment}

version=$(basename "${FLINK_HOME:?}"/lib/flink-dist-*.jar .jar)
"$(dirname "$0")/need.sh" python3-venv
python3 -m venv "$environment"
"$environment/bin/pip" install --quiet --no-cache-dir "apache-flink==${version#flink-dist-}"
