# yaml-language-server: $schema=stack.schema.json
# A sandbox: a real control plane on this machine, with simulated nodes. Pods are scheduled, not executed.
config:
  gpuyard:cluster:
    target: sandbox
    version: "1.36"
  gpuyard:pools:
    cpu: {count: 1, cpus: 8, memoryGiB: 32}
    # It grows while a pod waits for a GPU. Its taint keeps other pods off.
    l4: {min: 1, max: 4, cpus: 8, memoryGiB: 32, gpu: {count: 1, model: l4}}
  gpuyard:gpu: {stack: device-plugin} # or operator
  gpuyard:ray: {enabled: true}
  gpuyard:dashboard: {enabled: true}
