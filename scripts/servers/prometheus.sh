# shellcheck shell=bash
# A test starts its own Prometheus, from the directory that has it and promtool.
start_prometheus() {
  local own="$cache/prometheus" package
  DRIFTGATE_TEST_PROMETHEUS="$own/usr/bin"
  if command -v prometheus >/dev/null && command -v promtool >/dev/null; then
    DRIFTGATE_TEST_PROMETHEUS=$(dirname "$(command -v promtool)")
  elif [ ! -d "$own" ]; then
    install # only the lists: the package is unpacked, since installing it would start a server that stays
    mkdir -p "$own.part"
    for package in prometheus promtool; do # later releases have the two apart
      [ -x "$own.part/usr/bin/$package" ] || (cd "$work" && apt-get download -qq "$package" && dpkg-deb -x "$package"_*.deb "$own.part")
    done
    mv "$own.part" "$own"
  fi
  export DRIFTGATE_TEST_PROMETHEUS
}
