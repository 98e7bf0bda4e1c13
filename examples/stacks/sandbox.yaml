# Try a layout of pools, with Ray and monitoring, on this machine. Its nodes are simulated.
config:
  gpuyard:cluster:
    target: sandbox
  gpuyard:pools:
    services: {count: 2, cpus: 8, memoryGiB: 32}
    sliced: {min: 1, max: 2, cpus: 16, memoryGiB: 64, gpu: {model: l4, timeSlicing: 4}}
    a100: {min: 0, max: 2, cpus: 96, memoryGiB: 1024, gpu: {count: 8, model: a100, memoryGiB: 80, mig: 3g.40gb}}
  gpuyard:gpu: {stack: operator}
  gpuyard:ray: {enabled: true}
  gpuyard:monitoring: {enabled: true}
