# shellcheck shell=bash
# For the scripts that change a host. Programs write to a log, so that a lost connection cannot stop them.
LOG=/var/log/gpuyard.log
# shellcheck disable=SC2034
REBOOT_DUE=/run/gpuyard-reboot

scrubbed() {
  local text word
  text=$(cut -c1-500)
  while IFS= read -r word; do
    [[ -z $word ]] || text=${text//"$word"/[secret]}
  done <<<"${SECRET_WORDS:-}"
  printf '%s\n' "$text" >&2
}

log_tail() { tail -c "+$((LOG_START + 1))" "$LOG" | tail -n 25 | scrubbed; }

begin() {
  as_root "$@"
  eval "$(cat)"
  exec </dev/null 9>/run/gpuyard.lock
  umask 022
  # An interrupted `up` leaves its script running.
  flock 9
  (umask 077 && touch "$LOG")
  LOG_START=$(stat -c %s "$LOG")
  trap 'log_tail; exit 124' TERM
  trap '((BASH_SUBSHELL)) || fail "$0 stopped at: $BASH_COMMAND"' ERR
}

# step WHAT COMMAND...
step() {
  local what=$1
  shift
  LOG_START=$(stat -c %s "$LOG")
  "$@" >>"$LOG" 2>&1 9>&- && return
  [[ -z ${JOURNAL:-} ]] || journal "$JOURNAL"
  log_tail
  fail "Could not $what. Mend what the lines above show, and run \`pulumi up\` again. All output is in $LOG."
}

journal() { journalctl --no-pager --output cat --lines 15 --unit "$1" 2>&1 | scrubbed; }

# await UNIT COMPLAINT COMMAND...
await() {
  local unit=$1 complaint=$2 end=$((SECONDS + JOIN_TIMEOUT))
  shift 2
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > end)); then
      journal "$unit"
      fail "After $JOIN_TIMEOUT seconds, $complaint The lines above are from \`journalctl -u $unit\`."
    fi
    sleep 1
  done
}

# is_ready KUBECTL...
is_ready() {
  [[ $("$@" --request-timeout 15s get node "$NODE_NAME" \
    --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status}') == True ]]
}

# put PATH MODE TEXT, whole or not at all.
put() {
  mkdir -p "${1%/*}"
  (umask 077 && printf '%s\n' "$3" >"$1.new")
  chmod "$2" "$1.new"
  mv "$1.new" "$1"
}

record() { put "$STATE/$1" 600 "$2"; }

# What a service last started with is recorded only once it runs, so a lost restart is made up for.
digest() { { cat "$@" 2>/dev/null || true; } | sha256sum; }
