# Three small servers, so that one may fail, and two GPU machines that Ray trains on.
config:
  gpuyard:cluster:
    target: k3s
    ssh: {user: ops, privateKeyPath: ~/.ssh/cluster}
  gpuyard:pools:
    servers:
      role: server
      hosts: [203.0.113.11, 203.0.113.12, 203.0.113.13]
    rtx4090:
      gpu: {count: 2, model: rtx4090}
      cpus: 32
      memoryGiB: 128
      hosts: [203.0.113.21, 203.0.113.22]
  gpuyard:ray: {enabled: true}
  gpuyard:monitoring: {enabled: true}
