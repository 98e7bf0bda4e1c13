# shellcheck shell=bash
# Comes before each script that runs on the machine. These must also run under macOS's bash 3.2.
set -euo pipefail
export LC_ALL=C

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# older A B: whether version A comes before version B.
older() {
  [ "$1" != "$2" ] && [ "$(printf '%s\n' "$1" "$2" | sort -t. -k1,1n -k2,2n -k3,3n | sed -n 1p)" = "$1" ]
}

version_in() {
  sed -nE '1s/^[^0-9]*([0-9]+\.[0-9]+\.[0-9]+).*/\1/p'
}

nodes_of() {
  docker ps --all --filter "label=io.x-k8s.kind.cluster=$1" --format '{{.Names}}'
}

# made_by OWNER NODE: the mark is a mount, so a node has it from its first moment, and while it is stopped.
made_by() {
  local mounts
  mounts=$(docker inspect --format '{{range .Mounts}}{{println .Destination}}{{end}}' "$2") ||
    fail "Docker cannot describe $2."
  grep -qxF "/etc/gpuyard/owner-$1" <<<"$mounts"
}

refuse_stranger() {
  local nodes node
  nodes=$(nodes_of "$2")
  for node in $nodes; do
    made_by "$1" "$node" ||
      fail "gpuyard:cluster.name: A kind cluster named $2 exists, and this stack did not make it." \
        "It was left alone. Choose another name."
  done
}
