# shellcheck shell=bash
# Installing Debian packages: on this machine, and for another CPU into a directory.

BUILD_PACKAGES=(g++ cmake ninja-build pkg-config libboost-dev libdw-dev libelf-dev nlohmann-json3-dev libcli11-dev
  libfmt-dev libpugixml-dev libcapstone-dev libzstd-dev zlib1g-dev liblzma-dev
  libncurses-dev libprotozero-dev libiberty-dev libmd-dev)
export BUILD_PACKAGES

# Installs the compilers that build the agent for the CPUs other than this machine's.
need_agent_compilers() {
  local triple compilers=()
  for triple in arm-linux-gnueabi aarch64-linux-gnu x86_64-linux-gnu i686-linux-gnu mipsel-linux-gnu mips-linux-gnu; do
    command -v "$triple-g++" >/dev/null || compilers+=("g++-${triple/_/-}")
  done
  ((${#compilers[@]} == 0)) || need_packages "${compilers[@]}"
}

# Installs those of the named packages that are missing. On other systems than Debian's kin it lists them.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. If the next step fails, install its packages for: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

board_cache() { echo "${PMP_BOARD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pmp/board}"; }

# foreign_source SUITE: prints apt's line for another release of Debian, on the mirror that this machine uses.
foreign_source() {
  local mirror
  # shellcheck disable=SC2016  # apt expands it.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
    awk -v own="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" '$2 == own && !found++ { print $1 }')
  if [[ -z $mirror ]]; then
    echo "apt's sources name no mirror of Debian, from which to fetch $1; add one to /etc/apt/sources.list" >&2
    return 1
  fi
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main"
}

# foreign_apt ARCH TOOL ARGUMENT...: apt with its own lists for that architecture. The host's are not touched.
# ARCH-SUITE, such as armhf-bullseye, takes the packages from that release of Debian, here and in foreign_root.
foreign_apt() {
  local arch=${1%%-*} suite='' tool=$2 state
  [[ $1 != *-* ]] || suite=${1#*-}
  state=$(board_cache)/$1/apt
  shift 2
  local options=(-qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "Dir::State::Lists=$state/lists"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
  [[ -z $suite ]] || options+=(-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null)
  if [[ -z $(find "$state/status" -mtime -1 2>/dev/null) ]]; then
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    [[ -e $state/status ]] || touch -d '2 days ago' "$state/status"
    [[ -z $suite ]] || foreign_source "$suite" >"$state/sources.list" || return
    apt-get "${options[@]}" update >&2
    touch "$state/status"
  fi
  "$tool" "${options[@]}" "$@"
}

# foreign_root ARCH PACKAGE...: prints a directory in which these packages and their dependencies are unpacked.
# With NO_DEPENDENCIES=1, only the packages themselves.
foreign_root() {
  local arch=$1 root archive part
  shift
  root=$(board_cache)/$arch/root-$(echo "$*" | cksum | cut -d ' ' -f 1)
  if [[ ! -d $root ]]; then
    echo "Fetching for $arch: $*" >&2
    rm -rf "$root.part"
    mkdir -p "$root.part/debs/partial" "$root.part/files"
    if [[ ${NO_DEPENDENCIES:-} ]]; then
      (cd "$root.part/debs" && foreign_apt "$arch" apt-get download "$@") >&2 || return
    else
      foreign_apt "$arch" apt-get install -y --download-only --no-install-recommends \
        -o "Dir::Cache::archives=$root.part/debs" "$@" >&2 || return
    fi
    for archive in "$root.part"/debs/*.deb; do dpkg-deb -x "$archive" "$root.part/files" || return; done
    rm -rf "$root.part"/files/usr/share/{doc,man,locale} "$root.part"/files/usr/lib/*/gconv
    # From Debian 13 on, packages have everything under /usr, and rely on these links.
    for part in bin lib; do [[ -e $root.part/files/$part ]] || ln -s "usr/$part" "$root.part/files/$part"; done
    mv "$root.part/files" "$root"
    rm -rf "$root.part"
  fi
  echo "$root"
}
