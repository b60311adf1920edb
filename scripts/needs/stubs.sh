# shellcheck shell=bash
# Installs the programs that the tests of stubs and transports run.

need_packages qemu-system-misc lldb openssh-server openssh-client openocd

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

# Debian 13's pyOCD, as that of Debian 12 can't use a probe over TCP. It is all Python, and runs on this machine's.
pyocd_root=$(NO_DEPENDENCIES=1 foreign_root amd64-trixie python3-{pyocd,colorama,importlib-metadata,importlib-resources,intelhex,intervaltree} \
  python3-{lark,natsort,prettytable,pyelftools,six,sortedcontainers,typing-extensions,usb,wcwidth,yaml,zipp})
ln -sfn "$pyocd_root/usr/lib/python3/dist-packages" "$(board_cache)/pyocd"
