# Written by .venv/bin/python tests/upgrades/record.py
stack:
  gpuyard:cluster: {target: sandbox}
  gpuyard:pools:
    services: {count: 2, cpus: 8, memoryGiB: 32}
    sliced:
      min: 1
      max: 2
      cpus: 16
      memoryGiB: 64
      gpu: {model: l4, timeSlicing: 4}
    a100:
      min: 0
      max: 2
      cpus: 96
      memoryGiB: 1024
      gpu: {count: 8, model: a100, memoryGiB: 80, mig: 3g.40gb}
  gpuyard:gpu: {stack: operator}
  gpuyard:ray: {enabled: true}
  gpuyard:monitoring: {enabled: true}
migrations: []
classes: ['gpuyard.components.crds:ChartCrdsStep', 'gpuyard.components.generated:SecretStep', 'gpuyard.components.health.gpu_check:GpuCheckStep', 'gpuyard.components.sandbox.resources:ControlPlaneStep', 'gpuyard.components.sandbox.resources:NodesStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-sliced: {}
  gpuyard:index:Platform: {'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:KubeRay::main-kuberay': component, 'gpuyard:addons:MetricsServer::main-metrics-server': component, 'gpuyard:addons:Monitoring::main-monitoring': component, 'gpuyard:addons:Ray::main-ray': component, 'gpuyard:addons:Storage::main-storage': component, 'gpuyard:clusters:Sandbox::main': component}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-gpu-operator: {metadata.name: gpu-operator, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: gpu-operator, namespace: gpu-operator, provider: main}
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
  gpuyard:index:Platform$gpuyard:addons:Storage:
    kubernetes:core/v1:Namespace::main-storage-local-path-storage: {metadata.name: local-path-storage, provider: main}
    kubernetes:helm.sh/v3:Release::main-storage: {name: local-path-provisioner, namespace: local-path-storage, provider: main}
  gpuyard:index:Platform$gpuyard:clusters:Sandbox:
    pulumi-python:dynamic/gpuyard:SandboxControlPlane::main: {}
    pulumi-python:dynamic/gpuyard:SimulatedNodes::main: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: '[unknown]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
