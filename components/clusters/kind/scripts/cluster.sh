# shellcheck shell=bash
# The cluster's life: `create`, `keep` or `delete`, then its owner and its name.
: "${config:?}" "${kind?}" "${oldest_kind:?}" "${kind_url:?}" "${sha256_amd64:?}" "${sha256_arm64:?}"
owner=$2
name=$3

find_kind() {
  local arch sha256 found
  [ -z "$kind" ] || return 0
  if found=$(kind --version 2>/dev/null | version_in) && ! older "$found" "$oldest_kind"; then
    kind=kind
    return
  fi
  case $(uname -sm) in
    "Linux x86_64") arch=amd64 sha256=$sha256_amd64 ;;
    "Linux aarch64") arch=arm64 sha256=$sha256_arm64 ;;
    *) fail "Install kind $oldest_kind or later on $(hostname)." ;;
  esac
  kind=${XDG_CACHE_HOME:-$HOME/.cache}/gpuyard/kind-$sha256
  [ ! -x "$kind" ] || return 0
  curl --fail --silent --show-error --location --retry 3 --max-time 600 --create-dirs \
    --output "$kind.partial" "$kind_url/kind-linux-$arch" ||
    fail "kind could not be downloaded. Install $oldest_kind or later on $(hostname)."
  sha256sum --check --status <<<"$sha256  $kind.partial" ||
    fail "$kind_url/kind-linux-$arch does not have the pinned checksum, so it was not run."
  chmod +x "$kind.partial"
  mv "$kind.partial" "$kind"
}

random_hex() {
  od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'
}

create() {
  local ssh_address
  refuse_stranger "$owner" "$name"
  find_kind
  if [[ $config == *SSH_ADDRESS* ]]; then
    read -r _ _ ssh_address _ <<<"${SSH_CONNECTION:-}"
    [[ $ssh_address == *.*.*.* ]] || fail "SSH did not come in over IPv4. Set gpuyard:cluster.listenAddress."
    config=${config//SSH_ADDRESS/$ssh_address}
  fi
  config=${config//OWNER/$owner}
  config=${config//JOIN_TOKEN/$(random_hex 3).$(random_hex 8)}
  # Any nodes of ours are those of a run that was cut short.
  delete
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # Without --kubeconfig, kind would write to the user's own, and switch its context.
  KIND_EXPERIMENTAL_PROVIDER=docker "$kind" create cluster --name "$name" --config - \
    --kubeconfig "$scratch/kubeconfig" <<<"$config"
}

keep() {
  local nodes node
  refuse_stranger "$owner" "$name"
  nodes=$(nodes_of "$name")
  [ -n "$nodes" ] || fail "The kind cluster $name is gone. Run \`pulumi destroy\`, then \`pulumi up\`."
  for node in $nodes; do
    docker start "$node"
  done
}

# `kind delete cluster` goes by the name alone.
delete() {
  local nodes node
  nodes=$(nodes_of "$name")
  for node in $nodes; do
    if made_by "$owner" "$node"; then
      docker rm --force --volumes "$node"
    else
      echo "$node was not made by this stack, and is left alone."
    fi
  done
}

case $1 in
  create) create ;;
  keep) keep ;;
  delete) delete ;;
esac
