# shellcheck shell=bash
# The server's own wait, which its install cannot do: it is Ready only once flannel runs.
main() {
  begin "$@"
  await kubelet "the node is not Ready." is_ready kubectl --kubeconfig /etc/kubernetes/kubelet.conf
}
