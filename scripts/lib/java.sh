# shellcheck shell=bash
# Fetches jars and compiles the interop programs into the cache, under a hash of their inputs.

fetch_jars() {
  local pom=$1 folder=$2
  say "Fetching the jars of ${pom#"$ROOT/"}"
  quietly mvn -B -q -f "$pom" -DoutputDirectory="$folder" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
}

fetch_artifact() {
  local artifact=$1 folder=$2
  say "Fetching $artifact"
  quietly mvn -B -q -Dartifact="$artifact" -Dmdep.stripVersion=true -DoutputDirectory="$folder" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy
}

compile_interop() {
  local folder=$1 sources
  say 'Compiling the interop programs'
  mapfile -t sources < <(find "$INTEROP/src/main/java" -name '*.java')
  quietly javac --release 17 -Xlint:all -Werror -proc:none -parameters -g -encoding UTF-8 \
    -cp "$INTEROP_JARS/*" -d "$folder" "${sources[@]}"
  cp -r "$INTEROP/src/main/resources/." "$folder"
}

# Parses every class of the jars once. A JVM that is given the archive starts in half the time.
archive_classes() {
  local jars=$1 folder=$2 home jar
  say "Archiving the classes of ${jars##*/}"
  home=$(dirname "$(readlink -f "$(command -v java)")")/..
  {
    cat "$home/lib/classlist"
    for jar in "$jars"/*.jar; do python3 -m zipfile --list "$jar"; done | sed -n '/^META-INF\|^module-info/d; s/\.class .*//p'
  } >"$folder/list"
  quietly java -Xshare:dump -XX:SharedClassListFile="$folder/list" -XX:SharedArchiveFile="$folder/classes.jsa" -cp "$jars/*"
}

archive_of() { echo "$1-classes-$(readlink -f "$(command -v java)" | xargs stat --format '%n %Y' | digest)"; }

KAFKA_POM=$ROOT/scripts/lib/kafka-pom.xml
KAFKA_JARS=$CACHE/kafka-$(digest <"$KAFKA_POM")
INTEROP=$ROOT/tests/interop
INTEROP_JARS=$CACHE/interop-jars-$(digest <"$INTEROP/pom.xml")
INTEROP_CLASSES=$CACHE/interop-$(cd "$INTEROP" && find pom.xml src -type f -exec sha256sum {} + | sort | digest)
# The server with no plugins. Version 3 needs Java 21.
OPENSEARCH=org.opensearch.distribution.integ-test-zip:opensearch:2.19.4:zip
OPENSEARCH_FOLDER=$CACHE/opensearch-$(digest <<<"$OPENSEARCH")

prepare_java() {
  cached "$OPENSEARCH_FOLDER" fetch_artifact "$OPENSEARCH"
  cached "$KAFKA_JARS" fetch_jars "$KAFKA_POM"
  cached "$INTEROP_JARS" fetch_jars "$INTEROP/pom.xml"
  cached "$INTEROP_CLASSES" compile_interop
  cached "$(archive_of "$KAFKA_JARS")" archive_classes "$KAFKA_JARS"
  cached "$(archive_of "$INTEROP_JARS")" archive_classes "$INTEROP_JARS"
}
