#!/bin/sh
# Installs the Redis server that the tests start, if there is none.
set -eu

server=${PENSTOCK_REDIS_SERVER:-redis-server}
if command -v "$server" >/dev/null; then
	exit 0
fi
if [ "$server" != redis-server ]; then
	echo "PENSTOCK_REDIS_SERVER names $server, which was not found." >&2
	exit 1
fi

run() {
	echo "+ $*"
	"$@"
}

if command -v apt-get >/dev/null; then
	echo "The tests need redis-server. Installing it with apt, which may also start it as a service."
	sudo=
	[ "$(id -u)" -eq 0 ] || sudo=sudo
	run $sudo apt-get update
	run $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-server
elif command -v brew >/dev/null; then
	echo "The tests need redis-server. Installing it with Homebrew."
	run brew install redis
else
	echo "The tests need Redis 7 or later, and neither apt nor Homebrew is here to install it." >&2
	echo "Put redis-server on the PATH, or name a server binary in PENSTOCK_REDIS_SERVER." >&2
	exit 1
fi
