# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
stack:
  gpuyard:cluster: {target: kind}
  gpuyard:pools:
    cards:
      count: 2
      gpu: {count: 1}
  gpuyard:tenants:
    ci: {gpus: 1, via: cluster-api, keepData: false}
    experiments: {gpus: 1, kuberay: true}
migrations: []
classes: ['gpuyard.components.addons.cert_manager.webhook:CertManagerWebhookStep', 'gpuyard.components.addons.tenants.access:TenantAccessStep', 'gpuyard.components.addons.tenants.home:TenantHomeStep', 'gpuyard.components.addons.tenants.inside:TenantChartStep', 'gpuyard.components.addons.tenants.inside:TenantGpuCheckStep', 'gpuyard.components.addons.tenants.volume:VolumeHoldStep', 'gpuyard.components.clusters.kind.nodes:KindNodesStep', 'gpuyard.components.generated:RememberStep', 'gpuyard.components.health.gpu_check:GpuCheckStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:CertManager:
    kubernetes:core/v1:Namespace::main-cert-manager-cert-manager: {metadata.name: cert-manager, provider: main}
    kubernetes:helm.sh/v3:Release::main-cert-manager: {name: cert-manager, namespace: cert-manager, provider: main}
    pulumi-python:dynamic/gpuyard:CertManagerWebhook::main-cert-manager: {}
  gpuyard:index:Platform: {'gpuyard:addons:CertManager::main-cert-manager': component, 'gpuyard:addons:ClusterApi::main-cluster-api': component, 'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:MetricsServer::main-metrics-server': component, 'gpuyard:addons:Tenants::main-tenant': component, 'gpuyard:clusters:Kind::main': component}
  gpuyard:index:Platform$gpuyard:addons:ClusterApi:
    kubernetes:core/v1:Namespace::main-cluster-api-capi-operator-system: {metadata.name: capi-operator-system, provider: main}
    kubernetes:core/v1:Namespace::main-cluster-api-capi-system: {metadata.name: capi-system, provider: main}
    kubernetes:core/v1:Namespace::main-cluster-api-capi-vcluster: {metadata.name: capi-vcluster, provider: main}
    kubernetes:helm.sh/v3:Release::main-cluster-api: {name: cluster-api-operator, namespace: capi-operator-system, provider: main}
    kubernetes:operator.cluster.x-k8s.io/v1alpha2:CoreProvider::main-cluster-api-cluster-api: {metadata.name: cluster-api, metadata.namespace: capi-system, provider: main}
    kubernetes:operator.cluster.x-k8s.io/v1alpha2:InfrastructureProvider::main-cluster-api-vcluster: {metadata.name: vcluster, metadata.namespace: capi-vcluster, provider: main}
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-cards: {}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-nvidia-device-plugin: {metadata.name: nvidia-device-plugin, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: nvidia-device-plugin, namespace: nvidia-device-plugin, provider: main}
  gpuyard:index:Platform$gpuyard:addons:MetricsServer:
    kubernetes:helm.sh/v3:Release::main-metrics-server: {name: metrics-server, namespace: kube-system, provider: main}
  gpuyard:index:Platform$gpuyard:addons:Tenants:
    kubernetes:cluster.x-k8s.io/v1beta2:Cluster::main-tenant-ci: {metadata.name: ci, metadata.namespace: tenant-ci, provider: main}
    kubernetes:core/v1:ResourceQuota::main-tenant-ci: {metadata.name: gpuyard, metadata.namespace: tenant-ci, provider: main}
    kubernetes:core/v1:ResourceQuota::main-tenant-experiments: {metadata.name: gpuyard, metadata.namespace: tenant-experiments, provider: main}
    kubernetes:core/v1:Secret::main-tenant-ci: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-ci, type: kubernetes.io/service-account-token, provider: main}
    kubernetes:core/v1:Secret::main-tenant-experiments: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-experiments, type: kubernetes.io/service-account-token, provider: main}
    kubernetes:core/v1:ServiceAccount::main-tenant-ci: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-ci, provider: main}
    kubernetes:core/v1:ServiceAccount::main-tenant-experiments: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-experiments, provider: main}
    kubernetes:helm.sh/v3:Release::main-tenant-experiments: {name: experiments, namespace: tenant-experiments, provider: main}
    kubernetes:infrastructure.cluster.x-k8s.io/v1alpha1:VCluster::main-tenant-ci: {metadata.name: ci, metadata.namespace: tenant-ci, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:Role::main-tenant-ci: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-ci, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:Role::main-tenant-experiments: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-experiments, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:RoleBinding::main-tenant-ci: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-ci, roleRef: 'sha256:16b95e6180e9', provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:RoleBinding::main-tenant-experiments: {metadata.name: gpuyard-tunnel, metadata.namespace: tenant-experiments, roleRef: 'sha256:16b95e6180e9', provider: main}
    pulumi-python:dynamic/gpuyard:TenantAccess::main-tenant-ci: {}
    pulumi-python:dynamic/gpuyard:TenantAccess::main-tenant-experiments: {}
    pulumi-python:dynamic/gpuyard:TenantChart::main-tenant-experiments.kuberay-operator: {}
    pulumi-python:dynamic/gpuyard:TenantGpuCheck::main-tenant-ci: {}
    pulumi-python:dynamic/gpuyard:TenantGpuCheck::main-tenant-experiments: {}
    pulumi-python:dynamic/gpuyard:TenantHome::main-tenant-ci: {}
    pulumi-python:dynamic/gpuyard:TenantHome::main-tenant-experiments: {}
    pulumi-python:dynamic/gpuyard:VolumeHold::main-tenant-ci: {}
  gpuyard:index:Platform$gpuyard:clusters:Kind:
    command:local:Command::main-access: {}
    command:local:Command::main-cluster: {'triggers[0]': 'name: gpuyard-main', 'triggers[1]': 'host: this machine', 'triggers[2]': 'version: 1.36', 'triggers[3]': 'nodeImage: pinned', 'triggers[4]': 'API: 127.0.0.1:0', 'triggers[5]': 'cards of each worker: [[0], [1]]'}
    command:local:Command::main-host: {}
    command:local:Command::main-worker: {}
    command:local:Command::main-worker2: {}
    pulumi-python:dynamic/gpuyard:KindNodes::main: {}
    pulumi-python:dynamic/gpuyard:Remembered::main-owner: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: '[unknown]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
steps:
  pulumi-python:dynamic/gpuyard:CertManagerWebhook::main-cert-manager:
    version: 1
    inputs: {kubeconfig: '[secret]', namespace: cert-manager}
    outputs: []
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-cards:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 1
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-cards-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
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
              nodeSelector: {gpuyard.io/pool: cards}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 2
      pool: cards
      timeoutSeconds: 1200
    outputs: [result]
  pulumi-python:dynamic/gpuyard:TenantAccess::main-tenant-ci:
    version: 1
    inputs:
      afterChange:
        token: null
        vcluster:
          helmRelease:
            chart: {name: vcluster, repo: 'https://charts.loft.sh', version: 0.36.1}
            values: sha256:ca916dce3cf3
      kubeconfig: '[secret]'
      seconds: 900
      server: https://127.0.0.1:13263
      tenant: ci
      tunnel: true
      via: cluster-api
    outputs: [tenantKubeconfig]
  pulumi-python:dynamic/gpuyard:TenantAccess::main-tenant-experiments:
    version: 1
    inputs:
      afterChange: {token: null, vcluster: '[unknown]'}
      kubeconfig: '[secret]'
      seconds: 900
      server: https://127.0.0.1:10923
      tenant: experiments
      tunnel: true
      via: chart
    outputs: [tenantKubeconfig]
  pulumi-python:dynamic/gpuyard:TenantChart::main-tenant-experiments.kuberay-operator:
    version: 1
    inputs:
      chart: kuberay-operator
      kubeconfig: '[secret]'
      namespace: kuberay
      release: kuberay-operator
      repository: https://ray-project.github.io/kuberay-helm
      seconds: 900
      tenant: experiments
      values: {}
      version: 1.7.0
    outputs: []
  pulumi-python:dynamic/gpuyard:TenantGpuCheck::main-tenant-ci:
    version: 1
    inputs:
      afterChange:
        helmRelease:
          chart: {name: vcluster, repo: 'https://charts.loft.sh', version: 0.36.1}
          values: sha256:ca916dce3cf3
      gpus: 1
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-cards-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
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
              nodeSelector: {gpuyard.io/pool: cards}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      pool: cards
      seconds: 1200
      tenant: ci
    outputs: [result]
  pulumi-python:dynamic/gpuyard:TenantGpuCheck::main-tenant-experiments:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 1
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-cards-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: cards}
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
              nodeSelector: {gpuyard.io/pool: cards}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      pool: cards
      seconds: 1200
      tenant: experiments
    outputs: [result]
  pulumi-python:dynamic/gpuyard:TenantHome::main-tenant-ci:
    version: 1
    inputs: {keepData: false, kubeconfig: '[secret]', owner: gpuyard/plan/main-tenant-ci, privileged: false, tenant: ci, via: cluster-api}
    outputs: []
  pulumi-python:dynamic/gpuyard:TenantHome::main-tenant-experiments:
    version: 1
    inputs: {keepData: true, kubeconfig: '[secret]', owner: gpuyard/plan/main-tenant-experiments, privileged: false, tenant: experiments, via: chart}
    outputs: []
  pulumi-python:dynamic/gpuyard:VolumeHold::main-tenant-ci:
    version: 1
    inputs: {claim: data-ci-0, kubeconfig: '[secret]', namespace: tenant-ci}
    outputs: []
  pulumi-python:dynamic/gpuyard:KindNodes::main:
    version: 1
    inputs:
      gpus: true
      kubeconfig: '[secret]'
      nodes:
        gpuyard-main-control-plane:
          labels: {gpuyard.io/pool: control-plane, nvidia.com/gpu.deploy.operands: 'false'}
          taints: []
        gpuyard-main-worker:
          labels: {gpuyard.io/pool: cards, nvidia.com/gpu.present: 'true'}
          taints:
          - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
        gpuyard-main-worker2:
          labels: {gpuyard.io/pool: cards, nvidia.com/gpu.present: 'true'}
          taints:
          - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
    outputs: []
  pulumi-python:dynamic/gpuyard:Remembered::main-owner:
    version: 1
    inputs: {value: '[new]'}
    outputs: []
