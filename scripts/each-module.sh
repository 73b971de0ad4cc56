#!/bin/sh
# Runs a command in the folder of each Go module, and fails if it fails in any.
set -eu
cd "$(dirname "$0")/.."

failed=
for file in $(find . -name go.mod -not -path '*/testdata/*' -not -path '*/.*/*' | sort); do
	module=$(dirname "$file")
	echo "== $module: $*"
	(cd "$module" && "$@") || failed="$failed $module"
done
if [ -n "$failed" ]; then
	echo "Failed in:$failed" >&2
	exit 1
fi
