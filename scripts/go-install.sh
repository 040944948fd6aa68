#!/bin/sh
# go-install.sh DIRECTORY MODULE@VERSION builds a Go program, and installs Go if it is missing.
set -eu

command -v go >/dev/null || "$(dirname "$0")/need.sh" golang-go ca-certificates
mkdir -p "$1"
GOBIN=$(realpath "$1")
export GOBIN CGO_ENABLED=0 GOTOOLCHAIN=auto

# From 1.21, Go fetches the newer compiler that a module asks for. Debian 12 has 1.19.
if ! go help environment | grep -q GOTOOLCHAIN; then
  toolchain=golang.org/toolchain@v0.0.1-go1.25.0.linux-$(go env GOARCH)
  go mod download "$toolchain"
  GOROOT=$(go env GOMODCACHE)/$toolchain
  chmod +x "$GOROOT"/bin/* "$GOROOT"/pkg/tool/*/*
  export GOROOT PATH="$GOROOT/bin:$PATH"
fi
go install "$2"
