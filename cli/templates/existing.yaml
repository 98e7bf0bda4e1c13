# yaml-language-server: $schema=stack.schema.json
# Add-ons on a cluster that you already have. gpuyard never makes or deletes its nodes.
config:
  gpuyard:cluster:
    target: existing
    version: "1.36" # the one that your cluster runs
    # context: my-cluster # of $KUBECONFIG or ~/.kube/config; the current one unless given
  gpuyard:pools:
    # A pool is the nodes with these labels. See yours with `kubectl get nodes --show-labels`.
    cpu:
      nodeSelector: {gpuyard.io/pool: cpu}
    gpu:
      nodeSelector: {gpuyard.io/pool: gpu}
      gpu: {count: 1} # cards in each node, with the driver and container toolkit installed
  gpuyard:gpu: {stack: device-plugin} # or operator; none if the cluster has either
  gpuyard:ray: {enabled: true}
