# shellcheck shell=bash
# Puts cargo-nextest on the PATH, from the cache if it is not there.

NEXTEST=cargo-nextest=0.9.132
NEXTEST_FOLDER=$CACHE/nextest-$(digest <<<"$NEXTEST")

install_nextest() {
  has micromamba || die 'install micromamba or cargo-nextest, and try again'
  say 'Installing cargo-nextest'
  quietly micromamba create --yes --prefix "$1/env" --channel conda-forge "$NEXTEST"
}

prepare_nextest() {
  if has cargo-nextest; then return; fi
  cached "$NEXTEST_FOLDER" install_nextest
  PATH=$PATH:$NEXTEST_FOLDER/env/bin
}
