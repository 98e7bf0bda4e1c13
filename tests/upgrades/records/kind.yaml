# Written by .venv/bin/python tests/upgrades/record.py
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
classes: ['gpuyard.components.addons.tenants.access:TenantAccessStep', 'gpuyard.components.addons.tenants.home:TenantHomeStep', 'gpuyard.components.addons.tenants.inside:TenantChartStep', 'gpuyard.components.addons.tenants.inside:TenantGpuCheckStep', 'gpuyard.components.addons.tenants.volume:VolumeHoldStep', 'gpuyard.components.clusters.kind.nodes:KindNodesStep', 'gpuyard.components.generated:RememberStep', 'gpuyard.components.health.gpu_check:GpuCheckStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:CertManager:
    kubernetes:core/v1:Namespace::main-cert-manager-cert-manager: {metadata.name: cert-manager, provider: main}
    kubernetes:helm.sh/v3:Release::main-cert-manager: {name: cert-manager, namespace: cert-manager, provider: main}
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
