# shellcheck shell=bash
# Paths and helpers that every script shares.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/restante
export ROOT CACHE

# Progress goes to stderr, since the output of `services env` is evaluated.
say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

digest() { sha256sum | cut -c1-16; }

# Prints COUNT ports that nothing uses. They lie below the ephemeral range, so no outgoing
# connection takes one before the server binds it.
free_ports() {
  local count=$1 used port
  used=$(cat /proc/net/tcp*)
  while ((count > 0)); do
    port=$((20000 + RANDOM % 5000))
    if [[ $used != *"$(printf ':%04X ' "$port")"* ]]; then
      echo "$port"
      used+=$(printf ':%04X ' "$port")
      count=$((count - 1))
    fi
  done
}

# Whether the process in PID_FILE runs and names that file's folder in its arguments. The second
# test keeps a stale file from pointing at a stranger who was given the same id.
running() {
  local pid_file=$1 pid
  read -r pid 2>/dev/null <"$pid_file" && grep -qsaF "${pid_file%/*}" "/proc/$pid/cmdline"
}

# Sends SIGNAL to the process in PID_FILE and waits until it is gone.
stop_process() {
  local signal=$1 pid_file=$2 deadline=$((SECONDS + 60))
  running "$pid_file" || return 0
  kill "-$signal" "$(head -n1 "$pid_file")"
  while running "$pid_file"; do
    ((SECONDS < deadline)) || die "the process in $pid_file did not stop"
    sleep 0.1
  done
}

# Runs the command quietly, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# Runs the command with a scratch folder as its last argument, which then becomes FOLDER. An
# interrupted run leaves no FOLDER, and two checkouts do not fill the same one at once.
cached() {
  local folder=$1
  shift
  mkdir -p "$CACHE"
  (
    flock 8
    [[ -d $folder ]] && exit
    rm -rf "$folder.partial"
    mkdir "$folder.partial"
    "$@" "$folder.partial"
    mv "$folder.partial" "$folder"
  ) 8>"$CACHE/lock"
}
