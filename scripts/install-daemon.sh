#!/bin/sh
# install-daemon.sh DEB: turns a bare Debian root into the daemon's image.
set -eu
package=$(realpath "${1:?give the path of the .deb}")

# The ids of `flink` in Flink's images, so that each side can use the other's files.
groupadd --system --gid 9999 flink
useradd --no-log-init --uid 9999 --gid flink --no-create-home --home-dir /nonexistent \
  --shell /usr/sbin/nologin udfmetrics

apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$package"
apt-get clean
rm -rf /var/lib/apt/lists/*
