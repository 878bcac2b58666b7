# shellcheck shell=bash
# Assembles a schema registry, and installs the tests' Python clients in the cache.

REGISTRY_SOURCE=$ROOT/tests/schemas/registry
REGISTRY_FOLDER=$CACHE/registry-$(cd "$REGISTRY_SOURCE" && find pom.xml src -type f -exec sha256sum {} + | sort | digest)
CONFLUENT_REQUIREMENTS=$ROOT/tests/schemas/requirements.txt
CONFLUENT_FOLDER=$CACHE/confluent-$(digest <"$CONFLUENT_REQUIREMENTS")

assemble_registry() {
  local folder=$1
  say 'Assembling Apicurio Registry'
  cp -r "$REGISTRY_SOURCE/." "$folder"
  quietly mvn -B -q -f "$folder/pom.xml" compiler:compile quarkus:build
}

# Only its interpreter is used, which does not mind that the folder is then renamed.
install_confluent() {
  local folder=$1
  say "Installing Confluent's Python client"
  /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  quietly /usr/bin/python3 -m venv "$folder"
  quietly "$folder/bin/python" -m pip install --only-binary :all: --requirement "$CONFLUENT_REQUIREMENTS"
}

prepare_schemas() {
  cached "$REGISTRY_FOLDER" assemble_registry
  cached "$CONFLUENT_FOLDER" install_confluent
}
