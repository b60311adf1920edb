# shellcheck shell=bash
# Installs the programs that read pmp's sample profiles.
need_packages llvm libclang-rt-dev
