# shellcheck shell=bash
# Installs the programs that read pmp's sample profiles, and what builds the programs of test_unusual_code.py.
need_packages llvm libclang-rt-dev golang-go libboost-context-dev
command -v rustc >/dev/null || need_packages rustc
