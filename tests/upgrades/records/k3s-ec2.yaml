# Written by .venv/bin/python tests/upgrades/record.py
stack:
  aws:region: us-east-1
  gpuyard:cluster:
    target: k3s
    allowedCidrs: [198.51.100.0/24]
  gpuyard:pools:
    servers:
      role: server
      instanceTypes: [m7i.large]
      count: 3
    serving:
      instanceTypes: [g6e.xlarge]
      count: 1
      diskGiB: 300
  gpuyard:dashboard: {enabled: true}
migrations: []
classes: ['gpuyard.components.aws.keys:SshKeyStep', 'gpuyard.components.generated:RememberStep', 'gpuyard.components.generated:SecretStep', 'gpuyard.components.health.gpu_check:GpuCheckStep', 'gpuyard.components.hosts.nodes:EnrolmentStep', 'gpuyard.components.hosts.nodes:NodeStep', 'gpuyard.components.hosts.roster:ClusterIdStep', 'gpuyard.components.hosts.roster:ClusterReadyStep', 'gpuyard.components.hosts.roster:LeadStep', 'gpuyard.components.hosts.roster:RosterStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:Dashboard:
    kubernetes:core/v1:Namespace::main-dashboard-headlamp: {metadata.name: headlamp, provider: main}
    kubernetes:core/v1:ServiceAccount::main-dashboard-viewer: {metadata.name: viewer, metadata.namespace: headlamp, provider: main}
    kubernetes:helm.sh/v3:Release::main-dashboard: {name: headlamp, namespace: headlamp, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRole::main-dashboard: {metadata.name: gpuyard-cluster-reader, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-gpuyard-cluster-reader: {metadata.name: gpuyard-dashboard-gpuyard-cluster-reader, roleRef: 'sha256:7115762c6c1b', provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-view: {metadata.name: gpuyard-dashboard-view, roleRef: 'sha256:6e6782d056b9', provider: main}
  gpuyard:index:Platform: {'gpuyard:addons:Dashboard::main-dashboard': component, 'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:clusters:K3s::main': component}
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-serving: {}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-nvidia-device-plugin: {metadata.name: nvidia-device-plugin, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: nvidia-device-plugin, namespace: nvidia-device-plugin, provider: main}
  gpuyard:index:Platform$gpuyard:clusters:K3s:
    aws:ec2/eip:Eip::main-servers-1: {domain: vpc}
    aws:ec2/eip:Eip::main-servers-2: {domain: vpc}
    aws:ec2/eip:Eip::main-servers-3: {domain: vpc}
    aws:ec2/instance:Instance::main-servers-1: {rootBlockDevice.encrypted: true}
    aws:ec2/instance:Instance::main-servers-2: {rootBlockDevice.encrypted: true}
    aws:ec2/instance:Instance::main-servers-3: {rootBlockDevice.encrypted: true}
    aws:ec2/instance:Instance::main-serving-1: {rootBlockDevice.encrypted: true}
    aws:ec2/internetGateway:InternetGateway::main: {}
    aws:ec2/keyPair:KeyPair::main: {keyNamePrefix: gpuyard-plan-, publicKey: '[unknown]'}
    aws:ec2/route:Route::main-public: {destinationCidrBlock: 0.0.0.0/0, routeTableId: '[unknown]'}
    aws:ec2/routeTable:RouteTable::main-public: {vpcId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1a: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1b: {subnetId: '[unknown]'}
    aws:ec2/routeTableAssociation:RouteTableAssociation::main-public-us-east-1c: {subnetId: '[unknown]'}
    aws:ec2/securityGroup:SecurityGroup::main: {namePrefix: gpuyard-plan-nodes-, description: gpuyard nodes, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1a: {cidrBlock: 10.0.128.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1b: {cidrBlock: 10.0.144.0/20, vpcId: '[unknown]'}
    aws:ec2/subnet:Subnet::main-public-us-east-1c: {cidrBlock: 10.0.160.0/20, vpcId: '[unknown]'}
    aws:ec2/vpc:Vpc::main: {cidrBlock: 10.0.0.0/16}
    aws:vpc/securityGroupEgressRule:SecurityGroupEgressRule::main: {securityGroupId: '[unknown]'}
    aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule::main-api-198.51.100.0/24: {securityGroupId: '[unknown]'}
    aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule::main-nodes: {securityGroupId: '[unknown]'}
    aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule::main-ssh-198.51.100.0/24: {securityGroupId: '[unknown]'}
    command:remote:Command::main-access: {}
    command:remote:Command::main-servers-1-install: {}
    command:remote:Command::main-servers-1-prepare: {}
    command:remote:Command::main-servers-1-probe: {}
    command:remote:Command::main-servers-2-install: {}
    command:remote:Command::main-servers-2-prepare: {}
    command:remote:Command::main-servers-2-probe: {}
    command:remote:Command::main-servers-3-install: {}
    command:remote:Command::main-servers-3-prepare: {}
    command:remote:Command::main-servers-3-probe: {}
    command:remote:Command::main-serving-1-install: {}
    command:remote:Command::main-serving-1-prepare: {}
    command:remote:Command::main-serving-1-probe: {}
    pulumi-python:dynamic/gpuyard:ClusterId::main: {}
    pulumi-python:dynamic/gpuyard:ClusterReady::main: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-servers-1-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-servers-2-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-servers-3-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-serving-1-enrolment: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-agent-token: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-server-token: {}
    pulumi-python:dynamic/gpuyard:Lead::main: {}
    pulumi-python:dynamic/gpuyard:Node::main-servers-1-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-servers-2-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-servers-3-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-serving-1-node: {}
    pulumi-python:dynamic/gpuyard:Remembered::main-network: {}
    pulumi-python:dynamic/gpuyard:Roster::main: {}
    pulumi-python:dynamic/gpuyard:SshKey::main-login: {}
    pulumi-python:dynamic/gpuyard:SshKey::main-servers-1-host: {}
    pulumi-python:dynamic/gpuyard:SshKey::main-servers-2-host: {}
    pulumi-python:dynamic/gpuyard:SshKey::main-servers-3-host: {}
    pulumi-python:dynamic/gpuyard:SshKey::main-serving-1-host: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: '[unknown]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
