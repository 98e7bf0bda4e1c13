# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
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
steps:
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-sliced:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 4
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-sliced-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: sliced}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: sliced}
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
              nodeSelector: {gpuyard.io/pool: sliced}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 1
      pool: sliced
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
  pulumi-python:dynamic/gpuyard:SandboxControlPlane::main:
    version: 1
    inputs: {platform: main, stack: plan}
    outputs: [folder, identity, kubeconfig]
  pulumi-python:dynamic/gpuyard:SimulatedNodes::main:
    version: 1
    inputs:
      folder: '[unknown]'
      identity: '[unknown]'
      nodes:
        podStartSeconds: 0
        pools:
          a100:
            allocatable: {cpu: 95900m, ephemeral-storage: 184320Mi, memory: 1015709Mi, nvidia.com/gpu: '16', pods: '110'}
            capacity: {cpu: 95900m, ephemeral-storage: 184320Mi, memory: 1015709Mi, nvidia.com/gpu: '16', pods: '110'}
            labels: {beta.kubernetes.io/arch: amd64, beta.kubernetes.io/os: linux, feature.node.kubernetes.io/pci-10de.present: 'true', gpuyard.io/gpu-model: a100, gpuyard.io/pool: a100, kubernetes.io/arch: amd64, kubernetes.io/os: linux, nvidia.com/gpu.compute.major: '8', nvidia.com/gpu.compute.minor: '0', nvidia.com/gpu.count: '16', nvidia.com/gpu.family: ampere, nvidia.com/gpu.present: 'true', nvidia.com/gpu.replicas: '1', nvidia.com/gpu.sharing-strategy: none, nvidia.com/mig.capable: 'true', nvidia.com/mig.config: all-3g.40gb}
            max: 2
            min: 0
            nodes:
            - labels: {}
              name: ''
            taints:
            - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
          services:
            allocatable: {cpu: 7900m, ephemeral-storage: 184320Mi, memory: 31391Mi, pods: '110'}
            capacity: {cpu: 7900m, ephemeral-storage: 184320Mi, memory: 31391Mi, pods: '110'}
            labels: {beta.kubernetes.io/arch: amd64, beta.kubernetes.io/os: linux, gpuyard.io/pool: services, kubernetes.io/arch: amd64, kubernetes.io/os: linux}
            max: 2
            min: 2
            nodes:
            - labels: {}
              name: ''
            taints: []
          sliced:
            allocatable: {cpu: 15900m, ephemeral-storage: 184320Mi, memory: 63143Mi, nvidia.com/gpu: '4', pods: '110'}
            capacity: {cpu: 15900m, ephemeral-storage: 184320Mi, memory: 63143Mi, nvidia.com/gpu: '4', pods: '110'}
            labels: {beta.kubernetes.io/arch: amd64, beta.kubernetes.io/os: linux, feature.node.kubernetes.io/pci-10de.present: 'true', gpuyard.io/gpu-model: l4, gpuyard.io/pool: sliced, kubernetes.io/arch: amd64, kubernetes.io/os: linux, nvidia.com/device-plugin.config: shared-4, nvidia.com/gpu.compute.major: '8', nvidia.com/gpu.compute.minor: '9', nvidia.com/gpu.count: '1', nvidia.com/gpu.family: ada-lovelace, nvidia.com/gpu.present: 'true', nvidia.com/gpu.product: NVIDIA-L4-SHARED, nvidia.com/gpu.replicas: '4', nvidia.com/gpu.sharing-strategy: time-slicing, nvidia.com/mig.capable: 'false'}
            max: 2
            min: 1
            nodes:
            - labels: {}
              name: ''
            taints:
            - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
    outputs: []
