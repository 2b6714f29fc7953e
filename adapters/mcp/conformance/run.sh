#!/bin/sh
# Runs the official MCP conformance suite against the adapter, on loopback, in both revisions.
# It needs Node 22 or later on PATH, and "npm ci" in testdata/npm.
set -eu
cd "$(dirname "$0")/../../.."

suite=testdata/npm/node_modules/@modelcontextprotocol/conformance
[ -d "$suite" ] || { echo "The suite is not installed: run npm ci in testdata/npm." >&2; exit 1; }
node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' || { echo "The suite needs Node 22 or later." >&2; exit 1; }

work=$(mktemp -d)
go build -o "$work/driver" ./adapters/mcp/conformance

status=0
for revision in 2025-11-25 2026-07-28; do
	log=$work/$revision.log
	NO_COLOR=1 node --require ./adapters/mcp/testdata/loopback.cjs "$suite/dist/index.js" \
		client --command "$work/driver" --requirements "$revision" -o "$work/$revision" >"$log" 2>&1 || status=1
	# The suite also runs scenarios that a revision does not require, and does not score them.
	passed=0 required=0
	for scenario in $(sed -n '/^client:/,/^[a-z]/s/^  - //p' "$suite/requirements/$revision.yaml"); do
		required=$((required + 1))
		if grep -qF "✓ $scenario:" "$log"; then
			passed=$((passed + 1))
		else
			echo "failed: $scenario"
		fi
	done
	echo "$revision: $passed of $required"
	[ "$required" -gt 0 ] && [ "$passed" -eq "$required" ] || status=1
done

if [ "$status" -eq 0 ]; then
	rm -r "$work"
else
	echo "The suite failed. Its logs are in $work." >&2
fi
exit "$status"
