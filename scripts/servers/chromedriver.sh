# shellcheck shell=bash
# A test starts its own browser, through this program.
start_chromedriver() {
  command -v chromedriver >/dev/null || install --no-install-recommends chromium chromium-driver fonts-dejavu-core
  DRIFTGATE_TEST_CHROMEDRIVER=$(command -v chromedriver)
  export DRIFTGATE_TEST_CHROMEDRIVER
}
