# A teaching rack: each card is shared by four notebooks.
config:
  gpuyard:cluster:
    target: kubeadm
    ssh: {user: admin, privateKeyPath: ~/.ssh/rack}
  gpuyard:pools:
    head:
      role: server
      cpus: 16
      memoryGiB: 64
      hosts: [head.rack.example.com]
    a6000:
      gpu: {count: 4, model: a6000, timeSlicing: 4}
      hosts: [gpu1.rack.example.com, gpu2.rack.example.com]
  gpuyard:gpu: {stack: operator}
  gpuyard:dashboard: {enabled: true}
  gpuyard:kubeflow:
    enabled: true
    users: [teacher@example.com, {email: student@example.com, gpus: 1}]
