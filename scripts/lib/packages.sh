# shellcheck shell=bash
# Installs the Debian or Ubuntu packages that are missing, and no others.

has() { command -v "$1" >/dev/null; }

has_jdk() {
  has javac && [[ $(javac -version 2>&1) =~ javac\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 17))
}

# Ubuntu 22.04 is the one supported release whose default JDK is older than 17.
jdk_package() {
  if grep -qsx 'VERSION_CODENAME=jammy' /etc/os-release; then
    echo openjdk-17-jdk-headless
  else
    echo default-jdk-headless
  fi
}

has_library() { has pkg-config && pkg-config --exists "$1"; }

# The folder of the newest PostgreSQL server, which Debian keeps off the PATH.
postgres_bin() {
  local initdb
  initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n1)
  [[ -n $initdb ]] && echo "${initdb%/*}"
}

apt_install() {
  (($# > 0)) || return 0
  has apt-get || die "install these, or their equivalents, and try again: $*"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    has sudo || die "as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # One unreachable third-party source fails the update, yet the install may still succeed.
  "${apt[@]}" update >&2 || say "Some package lists could not be updated"
  quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# Unpacks the programs at these paths of PACKAGE into the cache, where the tests look for them, and
# prints what the package depends on. Installing a server's package would start the server.
unpack_programs() {
  local package=$1 folder
  shift
  say "Unpacking ${*##*/} from the package $package"
  mkdir -p "$CACHE"
  folder=$(mktemp -d "$CACHE/$package.XXXXXX")
  (cd "$folder" && quietly apt-get -qq download "$package")
  dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -x -C "$folder" "${@/#/.}"
  dpkg-deb --field "$folder"/*.deb Depends
  mv "${@/#/$folder}" "$CACHE"
  rm -rf "$folder"
}

# Older releases have promtool only in the server's package.
fetch_promtool() {
  if has promtool || [[ -x $CACHE/promtool ]]; then return; fi
  local package=promtool
  # A new machine may have no package lists yet; installing anything fetches them.
  apt-cache show prometheus &>/dev/null || apt_install ca-certificates
  apt-cache show promtool 2>/dev/null | grep -q '^Filename:' || package=prometheus
  unpack_programs "$package" /usr/bin/promtool >/dev/null
}

# The cache can outlive the libraries that Mosquitto needs, so the test is whether it runs.
fetch_mosquitto() {
  [[ $("$CACHE/mosquitto" -h 2>&1) == *'mosquitto version'* ]] && return
  local libraries library missing=()
  apt-cache show mosquitto &>/dev/null || apt_install ca-certificates
  libraries=$(unpack_programs mosquitto /usr/sbin/mosquitto /usr/bin/mosquitto_passwd |
    tr ',' '\n' | awk '$1 ~ /^lib/ { print $1 }')
  for library in $libraries; do
    [[ $(dpkg-query -W -f '${Status}' "$library" 2>&1) == *'ok installed'* ]] || missing+=("$library")
  done
  apt_install "${missing[@]}"
}

# The browser tests' packages, again only when their lock file has changed.
install_node_packages() {
  local folder=$ROOT/tests/browser
  [[ $folder/node_modules/.package-lock.json -nt $folder/package-lock.json ]] && return
  say "Installing the packages of tests/browser"
  quietly npm ci --prefix "$folder" --ignore-scripts
}

install_missing() {
  local missing=() program
  for program in gcc g++ make perl pkg-config openssl; do
    has "$program" || missing+=("$program")
  done
  has_library openssl || missing+=(libssl-dev)
  has_library zlib || missing+=(zlib1g-dev)
  has_library libsasl2 || missing+=(libsasl2-dev)
  has kinit || missing+=(krb5-user)
  [[ -x /usr/sbin/krb5kdc && -x /usr/sbin/kadmin.local ]] || missing+=(krb5-kdc krb5-admin-server)
  compgen -G '/usr/lib/*/sasl2/libgssapiv2.so' >/dev/null || missing+=(libsasl2-modules-gssapi-mit)
  [[ -d /usr/share/zoneinfo/Europe ]] || missing+=(tzdata)
  has prlimit || missing+=(util-linux)
  has_jdk || missing+=("$(jdk_package)")
  has mvn || missing+=(maven)
  postgres_bin >/dev/null || missing+=(postgresql)
  /usr/bin/python3 -c 'import aiosmtpd' 2>/dev/null || missing+=(python3-aiosmtpd)
  has mosquitto_pub || missing+=(mosquitto-clients)
  has node || missing+=(nodejs)
  has npm || missing+=(npm)
  [[ -x ${CHROMIUM:-/usr/bin/chromium-headless-shell} ]] || missing+=(chromium-headless-shell)
  apt_install "${missing[@]}"
  install_node_packages
  fetch_promtool
  fetch_mosquitto
}
