#!/usr/bin/env bash
# Fetches the real programs that the tests run against, if they are missing, and says so. It uses
# Debian's packages where it can, and conda-forge's, in .tools, for the rest. Run it through make.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

has() { command -v "$1" >/dev/null 2>&1; }

if [ "${1:-}" = lint ]; then
  version=2.12.2
  if ! golangci-lint version 2>/dev/null | grep -q "version $version "; then
    echo "Building golangci-lint $version into .tools."
    GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  fi
  exit
fi

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

update_lists() {
  [ -n "${updated:-}" ] || as_root apt-get update -qq
  updated=yes
}

# system_install PROGRAM DEBIAN_PACKAGE fails if the program is still missing afterwards.
system_install() {
  has "$1" && return
  has apt-get || return 1
  echo "Installing $2 with apt-get."
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >/dev/null
}

# Installing Debian's package would start a Prometheus, so only its checker is taken out of it.
if ! has promtool; then
  has apt-get || { echo "Install Prometheus, so that promtool is on PATH." >&2; exit 1; }
  echo "Unpacking promtool from Debian's prometheus into .tools."
  update_lists
  rm -f "$tools/bin/promtool"
  (cd "$tools" && apt-get download -qq prometheus 2>/dev/null &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=2 ./usr/bin/promtool && rm prometheus_*.deb)
fi

from_conda=()
system_install redis-server redis-server || from_conda+=(redis-server)
system_install chromium chromium || { echo "Install Chromium, so that chromium is on PATH." >&2; exit 1; }
if [ "$(uname)" = Linux ]; then system_install systemd-analyze systemd; fi
has docker-compose || from_conda+=(docker-compose)
has kubectl || from_conda+=(kubernetes-client)
has valkey-server || from_conda+=(valkey-server)
has llama-server || from_conda+=('llama.cpp=*=cpu*')
node_is_new() { [ "$(node -p 'parseInt(process.versions.node)' 2>/dev/null || echo 0)" -ge 22 ]; }
node_is_new || from_conda+=(nodejs=22)

# Each package gets a prefix of its own, since Valkey's also brings a redis-server.
for package in ${from_conda[@]+"${from_conda[@]}"}; do
  name=${package%%=*}
  installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "The tests need $name. Install it, or install micromamba and run this again." >&2
    exit 1
  }
  echo "Installing $name from conda-forge into .tools."
  rm -rf "${tools:?}/$name"
  "$installer" create -y -q -p "$tools/$name" --override-channels -c conda-forge "$package" >/dev/null
  case $name in
    nodejs) programs=(node npm npx) ;;
    kubernetes-client) programs=(kubectl) ;;
    llama.cpp) programs=(llama-server) ;;
    *) programs=("$name") ;;
  esac
  for program in "${programs[@]}"; do ln -sf "$tools/$name/bin/$program" "$tools/bin/"; done
done
hash -r

cd testdata/npm
if ! cmp -s package-lock.json node_modules/.installed-lock; then
  echo "Installing the MCP servers in testdata/npm with npm."
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
  cp package-lock.json node_modules/.installed-lock
fi
