#!/bin/sh
# Starts pmp with the libraries that came with it.
private=$(command -p dirname "$(command -p readlink -f "$0")")/../libexec
exec "$private/pmp" --library-path "$private/libraries" "$private/libraries/pmp" "$@"
