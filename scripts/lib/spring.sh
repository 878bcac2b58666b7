# shellcheck shell=bash
# Builds the Spring Boot starter and its example, with a Maven repository of the project's own.

MAVEN_REPOSITORY=$CACHE/maven
# shellcheck disable=SC2034 # Read by the scripts that source this.
SPRING_EXAMPLE=$CACHE/spring-example-$(cd "$ROOT" && find {.,examples}/spring/{pom.xml,src/main} -type f -exec sha256sum {} + | sort | digest)

# A build is too short for the JVM's second compiler to pay.
maven() {
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" \
    mvn -B -ntp -Dstyle.color=never -Dmaven.repo.local="$MAVEN_REPOSITORY" "$@"
}

# The manual's one command, from nothing: it lints, runs the tests that need no broker, and installs.
install_starter() {
  say 'Installing the Spring Boot starter'
  rm -rf "$MAVEN_REPOSITORY/restante" "$ROOT/spring/target"
  quietly maven -f "$ROOT/spring" install
  STARTER_INSTALLED=true
}

# Leaves boot3.jar and boot4.jar in FOLDER.
build_spring_example() {
  local folder=$1 generation
  ${STARTER_INSTALLED:-false} || install_starter
  rm -rf "$ROOT/examples/spring/target"
  for generation in boot3 boot4; do
    say "Building the example for $generation"
    quietly maven -f "$ROOT/examples/spring" "-P$generation" package
    cp "$ROOT/examples/spring/target/$generation/billing.jar" "$folder/$generation.jar"
  done
}
