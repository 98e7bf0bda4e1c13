# yaml-language-server: $schema=stack.schema.json
# EKS: one small node stays up, and GPU nodes exist only while a job needs them.
# `gpuyard plan` shows the cost, and `gpuyard doctor` checks credentials and quotas.
config:
  aws:region: us-east-1
  gpuyard:cluster:
    target: eks
    version: "1.36"
    # allowedCidrs: [203.0.113.7/32]  # who may reach the Kubernetes API
    # admins: [arn:aws:iam::111122223333:role/ml-team]  # besides whoever runs the first `up`
    # network: {nat: none}  # cheaper: public nodes, with no NAT gateway
  gpuyard:pools:
    system: {instanceTypes: [m6i.large], min: 1, max: 2}
    a10g: {instanceTypes: [g5.xlarge], min: 0, max: 4}
    # a10g-spot: {instanceTypes: [g5.xlarge], capacity: spot, min: 0, max: 4}  # tried first
  gpuyard:gpu: {stack: device-plugin}
  gpuyard:ray: {enabled: false}
