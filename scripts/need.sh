#!/bin/sh
# Installs those of the given Debian packages that are missing. `a|b` takes the first that exists.
set -eu

if ! command -v dpkg-query >/dev/null; then
  echo "No dpkg here, so the equivalents of these packages must be installed already: $*" >&2
  exit 0
fi

installed() {
  for name in $(echo "$1" | tr '|' ' '); do
    dpkg-query -W -f '${Status}\n' "$name" 2>/dev/null | grep -q 'ok installed' && return 0
  done
  return 1
}

missing=
for choice in "$@"; do
  installed "$choice" || missing="${missing:+$missing,}$choice"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "Installing $missing"
$as_root apt-get -qq update
$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq satisfy -y --no-install-recommends "$missing"
