# shellcheck shell=bash
# Installs the programs that read pmp's formats.
