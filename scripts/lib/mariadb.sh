# shellcheck shell=bash
# Installs MariaDB in the cache. Each test that needs it starts its own.

MARIADB_FOLDER=$CACHE/mariadb-$(digest </etc/os-release)

# The cache can outlive the libraries, so they are looked for each time.
install_mariadb_libraries() {
  local library missing=()
  while read -r library; do
    [[ $(dpkg-query -W -f '${Status}' "$library" 2>&1) == *'ok installed'* ]] || missing+=("$library")
  done <"$1/libraries"
  apt_install "${missing[@]}"
}

# The packages are only unpacked, since installing them would start a server. Tests copy the folder `data`.
install_mariadb() {
  local package
  say 'Unpacking MariaDB'
  cd "$1" || return
  apt-cache show mariadb-server-core &>/dev/null || apt_install ca-certificates
  quietly apt-get -qq download mariadb-server-core mariadb-client-core
  for package in *.deb; do dpkg-deb --extract "$package" .; done
  dpkg-deb --field mariadb-server-core*.deb Depends | tr ',' '\n' | awk '$1 ~ /^lib/ { print $1 }' >libraries
  rm ./*.deb
  install_mariadb_libraries .
  quietly usr/bin/mariadb-install-db --no-defaults --basedir="$1/usr" --datadir="$1/data" --force --skip-test-db \
    --auth-root-authentication-method=normal --innodb-log-file-size=8M
}

prepare_mariadb() {
  cached "$MARIADB_FOLDER" install_mariadb
  install_mariadb_libraries "$MARIADB_FOLDER"
}
