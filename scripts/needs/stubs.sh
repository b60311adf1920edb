# shellcheck shell=bash
# Installs the programs that the tests of stubs and transports run.
