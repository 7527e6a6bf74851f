#!/bin/sh
# Generate ./configure in a git checkout.
set -eu
cd "$(dirname "$0")"

for tool in autoconf automake libtoolize; do
    if ! command -v "$tool" >/dev/null; then
        echo "autogen.sh: $tool is missing: install autoconf, automake and libtool" >&2
        exit 1
    fi
done

autoreconf --install
