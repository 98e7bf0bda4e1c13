# shellcheck shell=bash
# Starts every script. Values arrive as NAME=value arguments, and secret ones as assignments on stdin.
# The script that reads the kubeconfig has it too: after any change here, users' previews know no cluster.
set -Eeuo pipefail
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/nvidia/bin
STATE=/etc/gpuyard

fail() {
  printf '\n%s: %s\n' "$HOST" "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

recorded() { cat "$STATE/$1" 2>/dev/null || true; }

os() { sed -n "s/^$1=//p" /etc/os-release | tr -d '"'; }

has_cluster() {
  [[ -e /etc/kubernetes/kubelet.conf || -d /var/lib/rancher/k3s/agent || -d /var/lib/rancher/rke2 ||
    -d /var/snap/microk8s/current || -d /var/lib/k0s ]]
}

# Runs the whole script again as root, under a deadline, since the provider has none.
as_root() {
  local pair status=0 sudo=()
  for pair; do declare -g "$pair"; done
  [[ -z ${AS_ROOT:-} ]] || return 0
  if ((EUID)); then
    sudo=(sudo -n)
    sudo -n true 2>/dev/null || fail "sudo is missing, or asks $(id -un) for a password. As root, run:" \
      "echo '$(id -un) ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/gpuyard"
  fi
  "${sudo[@]}" timeout -k 30 "$DEADLINE" bash -c "$BASH_EXECUTION_STRING" "$0" "$@" AS_ROOT=1 || status=$?
  ((status != 124)) || fail "$0 did not finish in $DEADLINE seconds. Run \`pulumi up\` again to go on."
  exit "$status"
}
