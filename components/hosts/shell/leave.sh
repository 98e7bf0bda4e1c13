# shellcheck shell=bash
# Uninstalls a host, unless it was never installed, or has since been reimaged or given to another cluster.
main() {
  as_root "$@"
  [[ $(recorded cluster) == "$CLUSTER_ID" && $(recorded host) == "$HOST_ID" ]] || return 0
  gpuyard-uninstall
}
