# shellcheck shell=bash
# Installs the programs that the tests of stubs and transports run.

need_packages qemu-system-misc lldb openssh-server openssh-client openocd python3-venv

# conda_gdbserver VERSION [LIBRARY]...: puts a gdbserver that Debian does not have among the board's files.
conda_gdbserver() {
  local prefix
  prefix=$(board_cache)/gdbserver-$1
  [[ ! -x $prefix/bin/gdbserver ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "The tests of gdbserver $1 need micromamba on the PATH, to install it from conda-forge." >&2
    return 0
  fi
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" -c conda-forge --no-deps "gdb=$1" "${@:2}" >&2
}
conda_gdbserver 8.2
conda_gdbserver 18.1 libstdcxx libgcc libiconv

# The version that Debian 13 has. Debian 12's can't use a probe over TCP.
if [[ ! -x $(board_cache)/pyocd/bin/pyocd ]]; then
  /usr/bin/python3 -m venv "$(board_cache)/pyocd"
  "$(board_cache)/pyocd/bin/pip" install -q --no-compile pyocd==0.36.0 >&2
fi
