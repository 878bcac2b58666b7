# shellcheck shell=bash
# Installs programs from conda-forge in the cache.

# Prints the folder of the programs. An environment cannot be moved, so it lies beside the folder that says that it is whole.
conda_programs() {
  local - name=$1 folder
  # A command substitution, in which this is called, would go on after an error.
  set -e
  shift
  folder=$CACHE/$name-$(digest <<<"$*")
  cached "$folder" create_environment "$folder.env" "$@"
  echo "$folder.env/bin"
}

create_environment() {
  local prefix=$1 packages=("${@:2:$#-2}")
  has micromamba || die 'install micromamba and try again'
  say "Installing ${packages[*]}"
  rm -rf "$prefix"
  quietly micromamba create --yes --prefix "$prefix" --channel conda-forge "${packages[@]}"
}

# Each of these installs what is missing, and prints a folder. A test that needs one of the servers starts its own.
nextest_programs() { conda_programs cargo-nextest cargo-nextest=0.9.132; }
queue_programs() { conda_programs queues rabbitmq-server=4.2.5 valkey-server=9.1.0; }
mongodb_programs() { conda_programs mongod mongodb=8.0.23; }
s3_programs() { conda_programs weed seaweedfs=4.18; }
