# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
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
steps:
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-serving:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 1
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-serving-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: serving}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: serving}
            spec:
              automountServiceAccountToken: false
              containers:
              - command: [python3, -c, 'sha256:7342de5bc556', /dev/termination-log]
                env:
                - {name: NVIDIA_DRIVER_CAPABILITIES, value: 'compute,utility'}
                image: docker.io/library/python:3.13.7-slim-bookworm
                name: check
                resources:
                  limits: {nvidia.com/gpu: '1'}
                  requests: {cpu: 50m, memory: 128Mi}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop: [ALL]
                  runAsNonRoot: true
                  runAsUser: 65534
                  seccompProfile: {type: RuntimeDefault}
                terminationMessagePolicy: FallbackToLogsOnError
              nodeSelector: {gpuyard.io/pool: serving}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 1
      pool: serving
      timeoutSeconds: 1200
    outputs: [result]
  pulumi-python:dynamic/gpuyard:ClusterId::main:
    version: 1
    inputs: {}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:ClusterReady::main:
    version: 1
    inputs:
      authority: '[unknown]'
      release: v1.36.6+k3s1
      servers: {servers-1: '[unknown]', servers-2: '[unknown]', servers-3: '[unknown]'}
    outputs: []
  pulumi-python:dynamic/gpuyard:Enrolment::main-servers-1-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      restartsOn: {release: v1.36.6+k3s1, settings: 475a2ee7cf900bbc, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: '[unknown]'
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-servers-2-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      restartsOn: {release: v1.36.6+k3s1, settings: 475a2ee7cf900bbc, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: '[unknown]'
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-servers-3-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      restartsOn: {release: v1.36.6+k3s1, settings: 475a2ee7cf900bbc, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: '[unknown]'
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-serving-1-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]', '[unknown]']
      restartsOn: {release: v1.36.6+k3s1, settings: 392b237091781025, toolkit: 1.20.0}
      revision: '[secret]'
      role: worker
      vm: '[unknown]'
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-agent-token:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-server-token:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:Lead::main:
    version: 1
    inputs:
      choice: '[unknown]'
      servers: {servers-1: '[unknown]', servers-2: '[unknown]', servers-3: '[unknown]'}
    outputs: [host]
  pulumi-python:dynamic/gpuyard:Node::main-servers-1-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: '[unknown]'
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-servers-2-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: '[unknown]'
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-servers-3-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: '[unknown]'
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-serving-1-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/gpu-model: l40s, gpuyard.io/pool: serving, node-role.kubernetes.io/worker: '', nvidia.com/gpu.present: 'true'}
      node: '[unknown]'
      otherServers: ['[unknown]', '[unknown]', '[unknown]']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: worker
      taints:
      - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
      token: '[secret]'
      vm: '[unknown]'
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Remembered::main-network:
    version: 1
    inputs: {value: 10.0.0.0/16}
    outputs: []
  pulumi-python:dynamic/gpuyard:Roster::main:
    version: 1
    inputs:
      fixed: {network: vxlan, packaged: no servicelb, podCidr: 10.42.0.0/16, serviceCidr: 10.43.0.0/16}
      names: {servers-1: '[unknown]', servers-2: '[unknown]', servers-3: '[unknown]', serving-1: '[unknown]'}
      revisions: '[secret]'
      servers: {servers-1: '[unknown]', servers-2: '[unknown]', servers-3: '[unknown]'}
      workers: [serving-1]
    outputs: [lead, restarted]
  pulumi-python:dynamic/gpuyard:SshKey::main-login:
    version: 1
    inputs: {}
    outputs: [private, public]
  pulumi-python:dynamic/gpuyard:SshKey::main-servers-1-host:
    version: 1
    inputs: {}
    outputs: [private, public]
  pulumi-python:dynamic/gpuyard:SshKey::main-servers-2-host:
    version: 1
    inputs: {}
    outputs: [private, public]
  pulumi-python:dynamic/gpuyard:SshKey::main-servers-3-host:
    version: 1
    inputs: {}
    outputs: [private, public]
  pulumi-python:dynamic/gpuyard:SshKey::main-serving-1-host:
    version: 1
    inputs: {}
    outputs: [private, public]
