# shellcheck shell=bash
# Builds the manual's Go consumer into the cache.

GO_SOURCE=$ROOT/tests/consumers
# shellcheck disable=SC2034 # Read by scripts/services.
GO_CONSUMER=$CACHE/go-consumer-$(cat "$GO_SOURCE"/{main.go,go.mod,go.sum} | digest)

build_go_consumer() {
  has go || apt_install golang-go
  say 'Building the Go consumer'
  (cd "$GO_SOURCE" && quietly go vet . && quietly go build -buildvcs=false -o "$1/consumer" .)
}
