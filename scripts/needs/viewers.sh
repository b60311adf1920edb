# shellcheck shell=bash
# Installs the programs that read pmp's formats, and the linters of the page.

need_packages chromium chromium-driver firefox-esr python3-selenium python3-jsonschema fonts-dejavu-core tmux golang-go \
  valgrind libdevel-nytprof-perl elfutils binutils ncurses-base

# Debian 12 has no geckodriver, through which the tests drive Firefox.
if ! command -v geckodriver >/dev/null && [[ ! -x build/geckodriver/bin/geckodriver ]]; then
  if command -v micromamba >/dev/null; then
    rm -rf build/geckodriver
    micromamba create --quiet --yes --prefix "$PWD/build/geckodriver" --channel conda-forge geckodriver
  else
    echo "With neither geckodriver nor micromamba, the page's tests in Firefox are skipped, or fail if CI is set." >&2
  fi
fi

# The Firefox Profiler's command needs Node.js 24, which goes to build/node. The rest runs on Debian 12's 18.
if [[ ! -x build/node/bin/node ]]; then
  rm -rf build/node
  if command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) >= 24 ? 0 : 1)'; then
    mkdir -p build/node/bin
    ln -s "$(command -v node)" "$(command -v npm)" build/node/bin
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$PWD/build/node" --channel conda-forge 'nodejs>=24'
  else
    echo "With neither Node.js 24 nor micromamba, the Firefox Profiler's tests are skipped, or fail if CI is set." >&2
    command -v npm >/dev/null || need_packages nodejs npm
  fi
fi
if [[ tests/viewers/package-lock.json -nt tests/viewers/node_modules/.package-lock.json ]]; then
  PATH=$PWD/build/node/bin:$PATH npm ci --prefix tests/viewers --ignore-scripts --no-audit --no-fund --loglevel=error
fi
