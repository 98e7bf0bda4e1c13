# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
stack:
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
migrations: []
classes: ['gpuyard.components.crds:ChartCrdsStep', 'gpuyard.components.generated:SecretStep', 'gpuyard.components.health.gpu_check:GpuCheckStep', 'gpuyard.components.hosts.nodes:EnrolmentStep', 'gpuyard.components.hosts.nodes:NodeStep', 'gpuyard.components.hosts.roster:ClusterIdStep', 'gpuyard.components.hosts.roster:ClusterReadyStep', 'gpuyard.components.hosts.roster:LeadStep', 'gpuyard.components.hosts.roster:RosterStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-rtx4090: {}
  gpuyard:index:Platform: {'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:KubeRay::main-kuberay': component, 'gpuyard:addons:Monitoring::main-monitoring': component, 'gpuyard:addons:Ray::main-ray': component, 'gpuyard:clusters:K3s::main': component}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-nvidia-device-plugin: {metadata.name: nvidia-device-plugin, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: nvidia-device-plugin, namespace: nvidia-device-plugin, provider: main}
  gpuyard:index:Platform$gpuyard:addons:KubeRay:
    kubernetes:core/v1:Namespace::main-kuberay-kuberay: {metadata.name: kuberay, provider: main}
    kubernetes:helm.sh/v3:Release::main-kuberay: {name: kuberay-operator, namespace: kuberay, provider: main}
    pulumi-python:dynamic/gpuyard:ChartCrds::main-kuberay: {}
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
  gpuyard:index:Platform$gpuyard:clusters:K3s:
    command:remote:Command::main-203.0.113.11-install: {}
    command:remote:Command::main-203.0.113.11-peers: {}
    command:remote:Command::main-203.0.113.11-prepare: {}
    command:remote:Command::main-203.0.113.11-probe: {}
    command:remote:Command::main-203.0.113.11-uninstall: {}
    command:remote:Command::main-203.0.113.12-install: {}
    command:remote:Command::main-203.0.113.12-peers: {}
    command:remote:Command::main-203.0.113.12-prepare: {}
    command:remote:Command::main-203.0.113.12-probe: {}
    command:remote:Command::main-203.0.113.12-uninstall: {}
    command:remote:Command::main-203.0.113.13-install: {}
    command:remote:Command::main-203.0.113.13-peers: {}
    command:remote:Command::main-203.0.113.13-prepare: {}
    command:remote:Command::main-203.0.113.13-probe: {}
    command:remote:Command::main-203.0.113.13-uninstall: {}
    command:remote:Command::main-203.0.113.21-install: {}
    command:remote:Command::main-203.0.113.21-prepare: {}
    command:remote:Command::main-203.0.113.21-probe: {}
    command:remote:Command::main-203.0.113.21-uninstall: {}
    command:remote:Command::main-203.0.113.22-install: {}
    command:remote:Command::main-203.0.113.22-prepare: {}
    command:remote:Command::main-203.0.113.22-probe: {}
    command:remote:Command::main-203.0.113.22-uninstall: {}
    command:remote:Command::main-access: {}
    pulumi-python:dynamic/gpuyard:ClusterId::main: {}
    pulumi-python:dynamic/gpuyard:ClusterReady::main: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.11-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.12-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.13-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.21-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.22-enrolment: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-agent-token: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-server-token: {}
    pulumi-python:dynamic/gpuyard:Lead::main: {}
    pulumi-python:dynamic/gpuyard:Node::main-203.0.113.11-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-203.0.113.12-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-203.0.113.13-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-203.0.113.21-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-203.0.113.22-node: {}
    pulumi-python:dynamic/gpuyard:Roster::main: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: '[unknown]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
steps:
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-rtx4090:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 2
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-rtx4090-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: rtx4090}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: rtx4090}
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
              nodeSelector: {gpuyard.io/pool: rtx4090}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 2
      pool: rtx4090
      timeoutSeconds: 1200
    outputs: [result]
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
  pulumi-python:dynamic/gpuyard:ClusterId::main:
    version: 1
    inputs: {}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:ClusterReady::main:
    version: 1
    inputs:
      authority: '[unknown]'
      release: v1.36.6+k3s1
      servers: {203.0.113.11: '', 203.0.113.12: '', 203.0.113.13: ''}
    outputs: []
  pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.11-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      restartsOn: {release: v1.36.6+k3s1, settings: d196c128d40b54d9, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.12-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.13:6443']
      restartsOn: {release: v1.36.6+k3s1, settings: d196c128d40b54d9, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.13-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443']
      restartsOn: {release: v1.36.6+k3s1, settings: d196c128d40b54d9, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.21-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      restartsOn: {release: v1.36.6+k3s1, settings: 6715bf87bdfa1c6e, toolkit: 1.20.0}
      revision: '[secret]'
      role: worker
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-203.0.113.22-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      restartsOn: {release: v1.36.6+k3s1, settings: 6715bf87bdfa1c6e, toolkit: 1.20.0}
      revision: '[secret]'
      role: worker
      vm: ''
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
      servers: {203.0.113.11: '', 203.0.113.12: '', 203.0.113.13: ''}
    outputs: [host]
  pulumi-python:dynamic/gpuyard:Node::main-203.0.113.11-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-203.0.113.12-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.13:6443']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-203.0.113.13-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: servers}
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-203.0.113.21-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/gpu-model: rtx4090, gpuyard.io/pool: rtx4090, node-role.kubernetes.io/worker: '', nvidia.com/gpu.present: 'true'}
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: worker
      taints:
      - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-203.0.113.22-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/gpu-model: rtx4090, gpuyard.io/pool: rtx4090, node-role.kubernetes.io/worker: '', nvidia.com/gpu.present: 'true'}
      node: '[unknown]'
      otherServers: ['https://203.0.113.11:6443', 'https://203.0.113.12:6443', 'https://203.0.113.13:6443']
      release: v1.36.6+k3s1
      revision: '[secret]'
      role: worker
      taints:
      - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Roster::main:
    version: 1
    inputs:
      fixed: {network: wireguard, packaged: no servicelb, podCidr: 10.42.0.0/16, serviceCidr: 10.43.0.0/16}
      names: {203.0.113.11: '[unknown]', 203.0.113.12: '[unknown]', 203.0.113.13: '[unknown]', 203.0.113.21: '[unknown]', 203.0.113.22: '[unknown]'}
      revisions: '[secret]'
      servers: {203.0.113.11: '', 203.0.113.12: '', 203.0.113.13: ''}
      workers: [203.0.113.21, 203.0.113.22]
    outputs: [lead, restarted]
