# shellcheck shell=bash
# Installs programs from conda-forge in the cache.

# Prints the folder of the programs. An environment cannot be moved, so it lies beside the folder that says that it is whole.
conda_programs() {
  local name=$1 folder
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
