# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
stack:
  gpuyard:cluster: {target: existing, context: research}
  gpuyard:pools:
    general:
      count: 3
      nodeSelector: {example.com/node-group: general}
    h100:
      count: 2
      gpu: {count: 8, model: h100}
      nodeSelector: {example.com/node-group: h100}
      labels: {example.com/team: vision}
  gpuyard:ray:
    enabled: true
    env: {HF_HUB_DISABLE_TELEMETRY: '1'}
  gpuyard:dashboard: {enabled: true}
migrations: []
classes: ['gpuyard.components.crds:ChartCrdsStep', 'gpuyard.components.generated:SecretStep', 'gpuyard.components.health.gpu_check:GpuCheckStep', 'gpuyard.components.node_labels:NodeLabelsStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:Dashboard:
    kubernetes:core/v1:Namespace::main-dashboard-headlamp: {metadata.name: headlamp, provider: main}
    kubernetes:core/v1:ServiceAccount::main-dashboard-viewer: {metadata.name: viewer, metadata.namespace: headlamp, provider: main}
    kubernetes:helm.sh/v3:Release::main-dashboard: {name: headlamp, namespace: headlamp, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRole::main-dashboard: {metadata.name: gpuyard-cluster-reader, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-gpuyard-cluster-reader: {metadata.name: gpuyard-dashboard-gpuyard-cluster-reader, roleRef: 'sha256:7115762c6c1b', provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-view: {metadata.name: gpuyard-dashboard-view, roleRef: 'sha256:6e6782d056b9', provider: main}
  gpuyard:index:Platform: {'gpuyard:addons:Dashboard::main-dashboard': component, 'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:KubeRay::main-kuberay': component, 'gpuyard:addons:MetricsServer::main-metrics-server': component, 'gpuyard:addons:Ray::main-ray': component, 'gpuyard:addons:Storage::main-storage': component, 'gpuyard:clusters:Existing::main': component}
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-h100: {}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-nvidia-device-plugin: {metadata.name: nvidia-device-plugin, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: nvidia-device-plugin, namespace: nvidia-device-plugin, provider: main}
  gpuyard:index:Platform$gpuyard:addons:KubeRay:
    kubernetes:core/v1:Namespace::main-kuberay-kuberay: {metadata.name: kuberay, provider: main}
    kubernetes:helm.sh/v3:Release::main-kuberay: {name: kuberay-operator, namespace: kuberay, provider: main}
    pulumi-python:dynamic/gpuyard:ChartCrds::main-kuberay: {}
  gpuyard:index:Platform$gpuyard:addons:MetricsServer:
    kubernetes:helm.sh/v3:Release::main-metrics-server: {name: metrics-server, namespace: kube-system, provider: main}
  gpuyard:index:Platform$gpuyard:addons:Ray:
    kubernetes:core/v1:Namespace::main-ray-ray: {metadata.name: ray, provider: main}
    kubernetes:core/v1:Secret::main-ray-ray: {metadata.name: ray, metadata.namespace: ray, stringData: '[secret]', provider: main}
    kubernetes:core/v1:Secret::main-ray-ray-env: {metadata.name: ray-env, metadata.namespace: ray, stringData: '[secret]', provider: main}
    kubernetes:networking.k8s.io/v1:NetworkPolicy::main-ray: {metadata.name: ray, metadata.namespace: ray, provider: main}
    kubernetes:ray.io/v1:RayCluster::main-ray: {metadata.name: ray, metadata.namespace: ray, provider: main}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-ray-token: {}
  gpuyard:index:Platform$gpuyard:addons:Storage:
    kubernetes:core/v1:Namespace::main-storage-local-path-storage: {metadata.name: local-path-storage, provider: main}
    kubernetes:helm.sh/v3:Release::main-storage: {name: local-path-provisioner, namespace: local-path-storage, provider: main}
  gpuyard:index:Platform$gpuyard:clusters:Existing:
    pulumi-python:dynamic/gpuyard:NodeLabels::main-h100: {}
    pulumi:providers:kubernetes::main: {kubeconfig: '[secret]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
steps:
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-h100:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 8
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-h100-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: h100}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: h100}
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
              nodeSelector: {example.com/node-group: h100}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 2
      pool: h100
      timeoutSeconds: 1200
    outputs: [result]
  pulumi-python:dynamic/gpuyard:ChartCrds::main-kuberay:
    version: 1
    inputs: {chart: kuberay-operator, kubeconfig: '[secret]', repository: 'https://ray-project.github.io/kuberay-helm', version: 1.7.0}
    outputs: []
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-ray-token:
    version: 1
    inputs: {length: 48}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:NodeLabels::main-h100:
    version: 1
    inputs:
      kubeconfig: '[secret]'
      labels: {example.com/team: vision}
      selector: {example.com/node-group: h100}
    outputs: []
