# Fine-tuning on EKS: notebooks on one zone's L4s, and spot L40S nodes that exist only while a job runs.
config:
  aws:region: us-east-1
  gpuyard:cluster:
    target: eks
    allowedCidrs: [198.51.100.0/24, 10.8.0.0/16]
    admins: [arn:aws:iam::111122223333:role/platform]
    podRoles:
      ray/default: [arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess]
    logs: [audit]
  gpuyard:pools:
    services: {instanceTypes: [m6i.2xlarge], min: 2, max: 3, zone: us-east-1a}
    desk: {instanceTypes: [g6.2xlarge], min: 0, max: 4, zone: us-east-1a}
    tuning: {instanceTypes: [g6e.xlarge], capacity: spot, min: 0, max: 6}
  gpuyard:ray: {enabled: true}
  gpuyard:monitoring: {enabled: true}
