# yaml-language-server: $schema=stack.schema.json
# A sandbox: a real control plane on this machine, with simulated nodes.
config:
  gpuyard:cluster:
    target: sandbox
  gpuyard:pools:
    cpu: {count: 1, cpus: 8, memoryGiB: 32}
    l4: {min: 1, max: 4, cpus: 8, memoryGiB: 32, gpu: {count: 1, model: l4}}
  gpuyard:gpu: {stack: device-plugin}
  gpuyard:ray: {enabled: true}
  gpuyard:dashboard: {enabled: true}
