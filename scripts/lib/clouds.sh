# shellcheck shell=bash
# Installs the tests' stand-ins for Azure's and Google's object stores in the cache.

AZURITE=azurite@3.35.0
AZURITE_FOLDER=$CACHE/azurite-$(digest <<<"$AZURITE")
FAKE_GCS=github.com/fsouza/fake-gcs-server@v1.56.1
FAKE_GCS_FOLDER=$CACHE/fake-gcs-$(digest <<<"$FAKE_GCS")

install_azurite() {
  say 'Installing Azurite'
  quietly npm install --prefix "$1" --ignore-scripts --no-audit --no-fund "$AZURITE"
}

install_fake_gcs() {
  has go || apt_install golang-go
  say 'Building fake-gcs-server'
  GOBIN=$1 quietly go install "$FAKE_GCS"
}

prepare_clouds() {
  cached "$AZURITE_FOLDER" install_azurite
  cached "$FAKE_GCS_FOLDER" install_fake_gcs
}
