# A two-card workstation, with a virtual cluster for CI and one for experiments.
config:
  gpuyard:cluster:
    target: kind
  gpuyard:pools:
    cards: {count: 2, gpu: {count: 1}}
  gpuyard:tenants:
    ci: {gpus: 1, via: cluster-api, keepData: false}
    experiments: {gpus: 1, kuberay: true}
