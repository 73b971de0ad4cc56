#!/bin/sh
# Tests the module in this folder with its requirements raised to the versions
# in newest.txt. It works on a copy of go.mod, and passes its arguments to go test.
set -eu

pins=$(dirname "$0")/newest.txt
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp go.mod go.sum "$copy"

raise=
for pin in $(grep -v '^#' "$pins"); do
	if grep -qF "${pin%@*} v" go.mod; then
		raise="$raise $pin"
	fi
done
# shellcheck disable=SC2086 # each pin is an argument
go get -modfile "$copy/go.mod" $raise
go test -modfile "$copy/go.mod" -mod=mod "$@"
