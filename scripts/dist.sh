#!/bin/sh
# Builds release archives and their checksums.
#   TARGETS  os/arch pairs, apart by spaces
#   VERSION  what "countersign version" prints; the default is from git
#   DIST     the folder to write to
set -eu
cd "$(dirname "$0")/.."

: "${TARGETS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}"
: "${VERSION:=$(git describe --tags --always --dirty)}"
: "${DIST:=dist}"

case $VERSION in
'' | *[!A-Za-z0-9._+-]*)
	echo "dist: set VERSION to letters, digits and . _ + -, such as v1.2.0" >&2
	exit 1
	;;
esac
case $TARGETS in
*windows/*) command -v zip >/dev/null || { echo "dist: Windows archives need zip; install it or set TARGETS" >&2; exit 1; } ;;
esac

mkdir -p "$DIST"
DIST=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archives=
for target in $TARGETS; do
	os=${target%/*} arch=${target#*/}
	name=countersign_${VERSION}_${os}_$arch
	echo "building $name" >&2
	# Given a folder, go build names the program itself, with .exe where that is needed.
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$stage/$name/" ./cmd/countersign
	cp -R LICENSE docs "$stage/$name/"
	if [ "$os" = windows ]; then
		archive=$name.zip
		(cd "$stage" && zip -qr "$archive" "$name")
	else
		archive=$name.tar.gz
		tar -C "$stage" -czf "$stage/$archive" "$name"
	fi
	mv "$stage/$archive" "$DIST/"
	archives="$archives $archive"
done

cd "$DIST"
sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256" # macOS
# shellcheck disable=SC2086 # both are lists of words
$sum $archives >SHA256SUMS
cat SHA256SUMS
