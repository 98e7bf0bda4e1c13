# Written by .venv/bin/python tests/upgrades/record.py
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
    command:remote:Command::main-203.0.113.11-prepare: {}
    command:remote:Command::main-203.0.113.11-probe: {}
    command:remote:Command::main-203.0.113.11-uninstall: {}
    command:remote:Command::main-203.0.113.12-install: {}
    command:remote:Command::main-203.0.113.12-prepare: {}
    command:remote:Command::main-203.0.113.12-probe: {}
    command:remote:Command::main-203.0.113.12-uninstall: {}
    command:remote:Command::main-203.0.113.13-install: {}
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
