# k3s on EC2 VMs that the stack makes: three servers across zones, and one L40S worker for serving.
config:
  aws:region: us-east-1
  gpuyard:cluster:
    target: k3s
    allowedCidrs: [198.51.100.0/24]
  gpuyard:pools:
    servers: {role: server, instanceTypes: [m7i.large], count: 3}
    serving: {instanceTypes: [g6e.xlarge], count: 1, diskGiB: 300}
  gpuyard:dashboard: {enabled: true}
