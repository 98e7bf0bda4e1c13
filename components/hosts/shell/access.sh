# shellcheck shell=bash
# Prints one line that names k3s's CA, where there is one, and then the admin's kubeconfig.
main() {
  as_root "$@"
  local authority kubeconfig
  authority=$(grep -osm1 '^K10[0-9a-f]*' /var/lib/rancher/k3s/server/token) || true
  kubeconfig=$(cat "$KUBECONFIG_FILE") || fail "This server has no kubeconfig: was it reimaged?"
  # A failure would show all output, so nothing comes after this.
  printf '%s\n' "$authority" "$kubeconfig"
}
