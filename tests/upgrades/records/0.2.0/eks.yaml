# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
stack:
  aws:region: us-east-1
  gpuyard:cluster:
    target: eks
    allowedCidrs: [198.51.100.0/24, 10.8.0.0/16]
    admins: ['arn:aws:iam::111122223333:role/platform']
    podRoles:
      ray/default: ['arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess']
    logs: [audit]
  gpuyard:pools:
    services:
      instanceTypes: [m6i.2xlarge]
      min: 2
      max: 3
      zone: us-east-1a
    desk:
      instanceTypes: [g6.2xlarge]
      min: 0
      max: 4
      zone: us-east-1a
    tuning:
      instanceTypes: [g6e.xlarge]
      capacity: spot
      min: 0
      max: 6
  gpuyard:ray: {enabled: true}
  gpuyard:monitoring: {enabled: true}
migrations: []
classes: ['gpuyard.components.clusters.eks.group_settings:UpdateStrategyStep', 'gpuyard.components.clusters.eks.leftovers:LeftoversStep', 'gpuyard.components.clusters.eks.sweep:SweepStep', 'gpuyard.components.crds:ChartCrdsStep', 'gpuyard.components.generated:SecretStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-nvidia-device-plugin: {metadata.name: nvidia-device-plugin, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: nvidia-device-plugin, namespace: nvidia-device-plugin, provider: main}
  gpuyard:index:Platform: {'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:KubeRay::main-kuberay': component, 'gpuyard:addons:MetricsServer::main-metrics-server': component, 'gpuyard:addons:Monitoring::main-monitoring': component, 'gpuyard:addons:Ray::main-ray': component, 'gpuyard:clusters:Eks::main': component}
  gpuyard:index:Platform$gpuyard:addons:KubeRay:
    kubernetes:core/v1:Namespace::main-kuberay-kuberay: {metadata.name: kuberay, provider: main}
    kubernetes:helm.sh/v3:Release::main-kuberay: {name: kuberay-operator, namespace: kuberay, provider: main}
    pulumi-python:dynamic/gpuyard:ChartCrds::main-kuberay: {}
  gpuyard:index:Platform$gpuyard:addons:MetricsServer:
    kubernetes:helm.sh/v3:Release::main-metrics-server: {name: metrics-server, namespace: kube-system, provider: main}
  gpuyard:index:Platform$gpuyard:addons:Monitoring:
    kubernetes:core/v1:ConfigMap::main-monitoring-dashboard: {metadata.name: gpuyard-dashboard, metadata.namespace: monitoring, provider: main}
    kubernetes:core/v1:Namespace::main-monitoring-monitoring: {metadata.name: monitoring, provider: main}
    kubernetes:core/v1:Secret::main-monitoring-grafana-admin: {metadata.name: grafana-admin, metadata.namespace: monitoring, stringData: '[secret]', provider: main}
    kubernetes:helm.sh/v3:Release::main-monitoring: {name: kube-prometheus-stack, namespace: monitoring, provider: main}
    kubernetes:helm.sh/v3:Release::main-monitoring-exporter: {name: dcgm-exporter, namespace: monitoring, provider: main}
    kubernetes:monitoring.coreos.com/v1:PodMonitor::main-monitoring-dcgm: {metadata.name: gpuyard-dcgm, metadata.namespace: monitoring, provider: main}
    kubernetes:monitoring.coreos.com/v1:PodMonitor::main-monitoring-ray: {metadata.name: gpuyard-ray, metadata.namespace: monitoring, provider: main}
    kubernetes:monitoring.coreos.com/v1:PrometheusRule::main-monitoring-gpus: {metadata.name: gpuyard-gpus, metadata.namespace: monitoring, provider: main}
    kubernetes:networking.k8s.io/v1:NetworkPolicy::main-monitoring-private: {metadata.name: gpuyard-private, metadata.namespace: monitoring, provider: main}
    pulumi-python:dynamic/gpuyard:ChartCrds::main-monitoring: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-monitoring-grafana-admin: {}
  gpuyard:index:Platform$gpuyard:addons:Ray:
    kubernetes:core/v1:Namespace::main-ray-ray: {metadata.name: ray, provider: main}
    kubernetes:core/v1:Secret::main-ray-ray: {metadata.name: ray, metadata.namespace: ray, stringData: '[secret]', provider: main}
    kubernetes:networking.k8s.io/v1:NetworkPolicy::main-ray: {metadata.name: ray, metadata.namespace: ray, provider: main}
    kubernetes:ray.io/v1:RayCluster::main-ray: {metadata.name: ray, metadata.namespace: ray, provider: main}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-ray-token: {}
  gpuyard:index:Platform$gpuyard:clusters:Eks:
    aws:cloudwatch/logGroup:LogGroup::main: {name: /aws/eks/gpuyard-plan/cluster}
    aws:ec2/eip:Eip::main-nat-us-east-1a: {domain: vpc}
    aws:ec2/internetGateway:InternetGateway::main: {}
    aws:ec2/launchTemplate:LaunchTemplate::main-desk: {namePrefix: gpuyard-plan-desk-}
    aws:ec2/launchTemplate:LaunchTemplate::main-services: {namePrefix: gpuyard-plan-services-}
    aws:ec2/launchTemplate:LaunchTemplate::main-tuning: {namePrefix: gpuyard-plan-tuning-}
    aws:ec2/natGateway:NatGateway::main-nat-us-east-1a: {allocationId: '[unknown]', subnetId: '[unknown]'}
    aws:ec2/route:Route::main-private-us-east-1a: {destinationCidrBlock: 0.0.0.0/0, routeTableId: '[unknown]'}
    aws:ec2/route:Route::main-private-us-east-1b: {destinationCidrBlock: 0.0.0.0/0, routeTableId: '[unknown]'}
    aws:ec2/route:Route::main-private-us-east-1c: {destinationCidrBlock: 0.0.0.0/0, routeTableId: '[unknown]'}
    aws:ec2/route:Route::main-public: {destinationCidrBlock: 0.0.0.0/0, routeTableId: '[unknown]'}
    aws:ec2/routeTable:RouteTable::main-private-us-east-1a: {vpcId: '[unknown]'}
    aws:ec2/routeTable:RouteTable::main-private-us-east-1b: {vpcId: '[unknown]'}
    aws:ec2/routeTable:RouteTable::main-private-us-east-1c: {vpcId: '[unknown]'}
    aws:ec2/routeTable:RouteTable::main-public: {vpcId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-private-us-east-1a: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-private-us-east-1b: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-private-us-east-1c: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1a: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1b: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1c: {subnetId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-private-us-east-1a: {cidrBlock: 10.0.0.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-private-us-east-1b: {cidrBlock: 10.0.16.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-private-us-east-1c: {cidrBlock: 10.0.32.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1a: {cidrBlock: 10.0.128.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1b: {cidrBlock: 10.0.144.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1c: {cidrBlock: 10.0.160.0/20, vpcId: '[unknown]'}
    aws:ec2/vpc:Vpc::main: {cidrBlock: 10.0.0.0/16}
    aws:ec2/vpcEndpoint:VpcEndpoint::main-s3: {serviceName: com.amazonaws.us-east-1.s3, vpcEndpointType: Gateway, vpcId: '[unknown]'}
    aws:eks/accessEntry:AccessEntry::main-admin-111122223333-role/platform: {clusterName: gpuyard-plan, principalArn: 'arn:aws:iam::111122223333:role/platform', type: STANDARD}
    aws:eks/accessPolicyAssociation:AccessPolicyAssociation::main-admin-111122223333-role/platform: {accessScope: '{"type": "cluster"}', clusterName: gpuyard-plan, policyArn: 'sha256:e31aa9638438', principalArn: 'arn:aws:iam::111122223333:role/platform'}
    aws:eks/addon:Addon::main-aws-ebs-csi-driver: {addonName: aws-ebs-csi-driver, clusterName: gpuyard-plan}
    aws:eks/addon:Addon::main-coredns: {addonName: coredns, clusterName: gpuyard-plan}
    aws:eks/addon:Addon::main-eks-pod-identity-agent: {addonName: eks-pod-identity-agent, clusterName: gpuyard-plan}
    aws:eks/addon:Addon::main-kube-proxy: {addonName: kube-proxy, clusterName: gpuyard-plan}
    aws:eks/addon:Addon::main-vpc-cni: {addonName: vpc-cni, clusterName: gpuyard-plan}
    aws:eks/cluster:Cluster::main: {accessConfig.bootstrapClusterCreatorAdminPermissions: true, bootstrapSelfManagedAddons: false, name: gpuyard-plan, roleArn: '[unknown]'}
    aws:eks/nodeGroup:NodeGroup::main-desk: {amiType: AL2023_x86_64_NVIDIA, capacityType: ON_DEMAND, clusterName: gpuyard-plan, instanceTypes: '["g6.2xlarge"]', launchTemplate.id: '[unknown]', nodeGroupNamePrefix: desk_, nodeRoleArn: '[unknown]', subnetIds: '["[unknown]"]'}
    aws:eks/nodeGroup:NodeGroup::main-services: {amiType: AL2023_x86_64_STANDARD, capacityType: ON_DEMAND, clusterName: gpuyard-plan, instanceTypes: '["m6i.2xlarge"]', launchTemplate.id: '[unknown]', nodeGroupNamePrefix: services_, nodeRoleArn: '[unknown]', subnetIds: '["[unknown]"]'}
    aws:eks/nodeGroup:NodeGroup::main-tuning: {amiType: AL2023_x86_64_NVIDIA, capacityType: SPOT, clusterName: gpuyard-plan, instanceTypes: '["g6e.xlarge"]', launchTemplate.id: '[unknown]', nodeGroupNamePrefix: tuning_, nodeRoleArn: '[unknown]'}
    aws:eks/nodeGroup:NodeGroup::main-tuning_b: {amiType: AL2023_x86_64_NVIDIA, capacityType: SPOT, clusterName: gpuyard-plan, instanceTypes: '["g6e.xlarge"]', launchTemplate.id: '[unknown]', nodeGroupNamePrefix: tuning_b_, nodeRoleArn: '[unknown]', subnetIds: '["[unknown]"]'}
    aws:eks/nodeGroup:NodeGroup::main-tuning_c: {amiType: AL2023_x86_64_NVIDIA, capacityType: SPOT, clusterName: gpuyard-plan, instanceTypes: '["g6e.xlarge"]', launchTemplate.id: '[unknown]', nodeGroupNamePrefix: tuning_c_, nodeRoleArn: '[unknown]', subnetIds: '["[unknown]"]'}
    aws:eks/podIdentityAssociation:PodIdentityAssociation::main-autoscaler: {clusterName: gpuyard-plan, namespace: kube-system, serviceAccount: cluster-autoscaler}
    aws:eks/podIdentityAssociation:PodIdentityAssociation::main-pods-ray/default: {clusterName: gpuyard-plan, namespace: ray, serviceAccount: default}
    aws:eks/podIdentityAssociation:PodIdentityAssociation::main-pods-ray/ray: {clusterName: gpuyard-plan, namespace: ray, serviceAccount: ray}
    aws:iam/role:Role::main-autoscaler: {namePrefix: gpuyard-plan-autoscaler-}
    aws:iam/role:Role::main-cluster: {namePrefix: gpuyard-plan-cluster-}
    aws:iam/role:Role::main-ebs-csi: {namePrefix: gpuyard-plan-ebs-csi-}
    aws:iam/role:Role::main-node: {namePrefix: gpuyard-plan-node-}
    aws:iam/role:Role::main-pods-ray/default: {namePrefix: gpuyard-plan-pods-ray-}
    aws:iam/role:Role::main-vpc-cni: {namePrefix: gpuyard-plan-vpc-cni-}
    aws:iam/rolePolicy:RolePolicy::main-autoscaler: {name: autoscaler, role: '[unknown]'}
    aws:iam/rolePolicy:RolePolicy::main-cluster: {name: cluster, role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-cluster-AmazonEKSClusterPolicy: {policyArn: 'arn:aws:iam::aws:policy/AmazonEKSClusterPolicy', role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-ebs-csi-service-role/AmazonEBSCSIDriverPolicy: {policyArn: 'sha256:6a195f9ed8c3', role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-node-AmazonEC2ContainerRegistryPullOnly: {policyArn: 'arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly', role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-node-AmazonEKSWorkerNodePolicy: {policyArn: 'arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy', role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-pods-ray/default-AmazonS3ReadOnlyAccess: {policyArn: 'arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess', role: '[unknown]'}
    aws:iam/rolePolicyAttachment:RolePolicyAttachment::main-vpc-cni-AmazonEKS_CNI_Policy: {policyArn: 'arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy', role: '[unknown]'}
    aws:kms/key:Key::main: {}
    aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule::main-api-10.8.0.0/16: {}
    kubernetes:helm.sh/v3:Release::main-autoscaler: {name: cluster-autoscaler, namespace: kube-system, provider: main}
    kubernetes:storage.k8s.io/v1:StorageClass::main-gp3: {metadata.name: gp3, parameters: '{"encrypted": "true", "type": "gp3"}', provisioner: ebs.csi.aws.com, provider: main}
    pulumi-python:dynamic/gpuyard:EksLeftovers::main: {cluster: gpuyard-plan}
    pulumi-python:dynamic/gpuyard:EksSweep::main: {}
    pulumi-python:dynamic/gpuyard:EksUpdateStrategy::main: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: us-east-1/gpuyard-plan}
  ? ''
  : {'gpuyard:index:Platform::main': component}
steps:
  pulumi-python:dynamic/gpuyard:ChartCrds::main-kuberay:
    version: 1
    inputs: {chart: kuberay-operator, kubeconfig: '[secret]', repository: 'https://ray-project.github.io/kuberay-helm', version: 1.7.0}
    outputs: []
  pulumi-python:dynamic/gpuyard:ChartCrds::main-monitoring:
    version: 1
    inputs: {chart: 'sha256:9b6a8c5ef920', kubeconfig: '[secret]', version: 88.5.3}
    outputs: [repository]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-monitoring-grafana-admin:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-ray-token:
    version: 1
    inputs: {length: 48}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:EksLeftovers::main:
    version: 1
    inputs: {account: '[secret]', cluster: gpuyard-plan}
    outputs: []
  pulumi-python:dynamic/gpuyard:EksSweep::main:
    version: 1
    inputs: {kubeconfig: '[secret]'}
    outputs: []
  pulumi-python:dynamic/gpuyard:EksUpdateStrategy::main:
    version: 1
    inputs:
      account: '[secret]'
      cluster: gpuyard-plan
      groups: []
      pools: [desk, tuning]
    outputs: []
