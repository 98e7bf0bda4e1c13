# shellcheck shell=bash
# Fails unless this server reaches etcd's port on each of PEERS. A refusal will do: nothing listens there yet.
main() {
  local pair peer answer lost=()
  for pair; do declare -g "$pair"; done
  for peer in $PEERS; do
    answer=$(timeout 10 bash -c "</dev/tcp/$peer/2380" 2>&1) || [[ $answer == *refused* ]] || lost+=("$peer")
  done
  ((${#lost[@]} == 0)) || fail "This server cannot reach ${lost[*]} on TCP port 2380, and no host was changed." \
    "Servers need a shared network: give each a \`privateAddress\` on one, open 2379-2380 between them, or have one server."
}
