# Written by PYTHONPATH=tests .venv/bin/python -m upgrades.record
stack:
  gpuyard:cluster:
    target: kubeadm
    ssh: {user: admin, privateKeyPath: ~/.ssh/rack}
  gpuyard:pools:
    head:
      role: server
      cpus: 16
      memoryGiB: 64
      hosts: [head.rack.example.com]
    a6000:
      gpu: {count: 4, model: a6000, timeSlicing: 4}
      hosts: [gpu1.rack.example.com, gpu2.rack.example.com]
  gpuyard:gpu: {stack: operator}
  gpuyard:dashboard: {enabled: true}
  gpuyard:kubeflow:
    enabled: true
    users:
    - teacher@example.com
    - {email: student@example.com, gpus: 1}
migrations: []
classes: ['gpuyard.components.addons.cert_manager.webhook:CertManagerWebhookStep', 'gpuyard.components.addons.kubeflow.passwords:PasswordStep', 'gpuyard.components.generated:SecretStep', 'gpuyard.components.health.gpu_check:GpuCheckStep', 'gpuyard.components.hosts.nodes:EnrolmentStep', 'gpuyard.components.hosts.nodes:NodeStep', 'gpuyard.components.hosts.roster:ClusterIdStep', 'gpuyard.components.hosts.roster:ClusterReadyStep', 'gpuyard.components.hosts.roster:LeadStep', 'gpuyard.components.hosts.roster:RosterStep']
resources:
  gpuyard:index:Platform$gpuyard:addons:CertManager:
    kubernetes:core/v1:Namespace::main-cert-manager-cert-manager: {metadata.name: cert-manager, provider: main}
    kubernetes:helm.sh/v3:Release::main-cert-manager: {name: cert-manager, namespace: cert-manager, provider: main}
    pulumi-python:dynamic/gpuyard:CertManagerWebhook::main-cert-manager: {}
  gpuyard:index:Platform: {'gpuyard:addons:CertManager::main-cert-manager': component, 'gpuyard:addons:Dashboard::main-dashboard': component, 'gpuyard:addons:GpuCheck::main-gpu-check': component, 'gpuyard:addons:GpuStack::main-gpu': component, 'gpuyard:addons:Kubeflow::main-kubeflow': component, 'gpuyard:addons:MetricsServer::main-metrics-server': component, 'gpuyard:addons:Storage::main-storage': component, 'gpuyard:clusters:Kubeadm::main': component}
  gpuyard:index:Platform$gpuyard:addons:Dashboard:
    kubernetes:core/v1:Namespace::main-dashboard-headlamp: {metadata.name: headlamp, provider: main}
    kubernetes:core/v1:ServiceAccount::main-dashboard-viewer: {metadata.name: viewer, metadata.namespace: headlamp, provider: main}
    kubernetes:helm.sh/v3:Release::main-dashboard: {name: headlamp, namespace: headlamp, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRole::main-dashboard: {metadata.name: gpuyard-cluster-reader, provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-gpuyard-cluster-reader: {metadata.name: gpuyard-dashboard-gpuyard-cluster-reader, roleRef: 'sha256:7115762c6c1b', provider: main}
    kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding::main-dashboard-view: {metadata.name: gpuyard-dashboard-view, roleRef: 'sha256:6e6782d056b9', provider: main}
  gpuyard:index:Platform$gpuyard:addons:GpuCheck:
    kubernetes:core/v1:Namespace::main-gpu-check-gpuyard-check: {metadata.name: gpuyard-check, provider: main}
    pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-a6000: {}
  gpuyard:index:Platform$gpuyard:addons:GpuStack:
    kubernetes:core/v1:Namespace::main-gpu-gpu-operator: {metadata.name: gpu-operator, provider: main}
    kubernetes:helm.sh/v3:Release::main-gpu: {name: gpu-operator, namespace: gpu-operator, provider: main}
  gpuyard:index:Platform$gpuyard:addons:Kubeflow:
    kubernetes:core/v1:Namespace::main-kubeflow-gpuyard-kubeflow: {metadata.name: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-dashboard: {name: kubeflow-dashboard, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-dex: {name: kubeflow-dex, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-gateway: {name: kubeflow-gateway, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-istio: {name: kubeflow-istio, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-istio-base: {name: kubeflow-istio-base, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-katib: {name: kubeflow-katib, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-namespaces: {name: kubeflow-namespaces, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-notebooks: {name: kubeflow-notebooks, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-oauth2-proxy: {name: kubeflow-oauth2-proxy, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-pipelines: {name: kubeflow-pipelines, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-pipelines-crds: {name: kubeflow-pipelines-crds, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-roles: {name: kubeflow-roles, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-trainer: {name: kubeflow-trainer, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-trainer-crds: {name: kubeflow-trainer-crds, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-trainer-runtimes: {name: kubeflow-trainer-runtimes, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-user-student-example-com: {name: kubeflow-user-student-example-com, namespace: gpuyard-kubeflow, provider: main}
    kubernetes:helm.sh/v3:Release::main-kubeflow-user-teacher-example-com: {name: kubeflow-user-teacher-example-com, namespace: gpuyard-kubeflow, provider: main}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-client: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-cookie: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-katib-database: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-pipelines-database: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-store-access-key: {}
    pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-store-secret-key: {}
    pulumi-python:dynamic/gpuyard:Password::main-kubeflow-student@example.com: {}
    pulumi-python:dynamic/gpuyard:Password::main-kubeflow-teacher@example.com: {}
  gpuyard:index:Platform$gpuyard:addons:MetricsServer:
    kubernetes:helm.sh/v3:Release::main-metrics-server: {name: metrics-server, namespace: kube-system, provider: main}
  gpuyard:index:Platform$gpuyard:addons:Storage:
    kubernetes:core/v1:Namespace::main-storage-local-path-storage: {metadata.name: local-path-storage, provider: main}
    kubernetes:helm.sh/v3:Release::main-storage: {name: local-path-provisioner, namespace: local-path-storage, provider: main}
  gpuyard:index:Platform$gpuyard:clusters:Kubeadm:
    command:remote:Command::main-access: {}
    command:remote:Command::main-gpu1.rack.example.com-install: {}
    command:remote:Command::main-gpu1.rack.example.com-prepare: {}
    command:remote:Command::main-gpu1.rack.example.com-probe: {}
    command:remote:Command::main-gpu1.rack.example.com-uninstall: {}
    command:remote:Command::main-gpu2.rack.example.com-install: {}
    command:remote:Command::main-gpu2.rack.example.com-prepare: {}
    command:remote:Command::main-gpu2.rack.example.com-probe: {}
    command:remote:Command::main-gpu2.rack.example.com-uninstall: {}
    command:remote:Command::main-head.rack.example.com-install: {}
    command:remote:Command::main-head.rack.example.com-prepare: {}
    command:remote:Command::main-head.rack.example.com-probe: {}
    command:remote:Command::main-head.rack.example.com-ready: {}
    command:remote:Command::main-head.rack.example.com-uninstall: {}
    kubernetes:core/v1:Namespace::main-flannel: {metadata.name: kube-flannel, provider: main}
    kubernetes:helm.sh/v3:Release::main-flannel: {name: flannel, namespace: kube-flannel, provider: main}
    pulumi-python:dynamic/gpuyard:ClusterId::main: {}
    pulumi-python:dynamic/gpuyard:ClusterReady::main: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-gpu1.rack.example.com-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-gpu2.rack.example.com-enrolment: {}
    pulumi-python:dynamic/gpuyard:Enrolment::main-head.rack.example.com-enrolment: {}
    pulumi-python:dynamic/gpuyard:Lead::main: {}
    pulumi-python:dynamic/gpuyard:Node::main-gpu1.rack.example.com-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-gpu2.rack.example.com-node: {}
    pulumi-python:dynamic/gpuyard:Node::main-head.rack.example.com-node: {}
    pulumi-python:dynamic/gpuyard:Roster::main: {}
    pulumi:providers:kubernetes::main: {clusterIdentifier: '[unknown]'}
  ? ''
  : {'gpuyard:index:Platform::main': component}
steps:
  pulumi-python:dynamic/gpuyard:CertManagerWebhook::main-cert-manager:
    version: 1
    inputs: {kubeconfig: '[secret]', namespace: cert-manager}
    outputs: []
  pulumi-python:dynamic/gpuyard:GpuCheck::main-gpu-check-a6000:
    version: 1
    inputs:
      afterChange: '[unknown]'
      gpus: 16
      job:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: check-a6000-
          labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: a6000}
          namespace: gpuyard-check
        spec:
          backoffLimit: 0
          template:
            metadata:
              labels: {app.kubernetes.io/name: gpuyard-check, gpuyard.io/pool: a6000}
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
              nodeSelector: {gpuyard.io/pool: a6000}
              restartPolicy: Never
              tolerations:
              - {effect: NoSchedule, key: nvidia.com/gpu, operator: Exists}
          ttlSecondsAfterFinished: 3600
      kubeconfig: '[secret]'
      nodes: 2
      pool: a6000
      timeoutSeconds: 1200
    outputs: [result]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-client:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-cookie:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-katib-database:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-pipelines-database:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-store-access-key:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:GeneratedSecret::main-kubeflow-store-secret-key:
    version: 1
    inputs: {length: 32}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:Password::main-kubeflow-student@example.com:
    version: 1
    inputs: {length: 24}
    outputs: [hash, value]
  pulumi-python:dynamic/gpuyard:Password::main-kubeflow-teacher@example.com:
    version: 1
    inputs: {length: 24}
    outputs: [hash, value]
  pulumi-python:dynamic/gpuyard:ClusterId::main:
    version: 1
    inputs: {}
    outputs: [value]
  pulumi-python:dynamic/gpuyard:ClusterReady::main:
    version: 1
    inputs:
      authority: '[unknown]'
      release: v1.36.6
      servers: {head.rack.example.com: ''}
    outputs: []
  pulumi-python:dynamic/gpuyard:Enrolment::main-gpu1.rack.example.com-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: true
      node: '[unknown]'
      otherServers: []
      restartsOn: {release: v1.36.6, settings: 916c7a697336ecb6, toolkit: 1.20.0}
      revision: '[secret]'
      role: worker
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-gpu2.rack.example.com-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: true
      node: '[unknown]'
      otherServers: []
      restartsOn: {release: v1.36.6, settings: 916c7a697336ecb6, toolkit: 1.20.0}
      revision: '[secret]'
      role: worker
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Enrolment::main-head.rack.example.com-enrolment:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      needsToken: false
      node: '[unknown]'
      otherServers: []
      restartsOn: {release: v1.36.6, settings: f0047d1f55798a67, toolkit: ''}
      revision: '[secret]'
      role: server
      vm: ''
      waitSeconds: 600
    outputs: [token]
  pulumi-python:dynamic/gpuyard:Lead::main:
    version: 1
    inputs:
      choice: '[unknown]'
      servers: {head.rack.example.com: ''}
    outputs: [host]
  pulumi-python:dynamic/gpuyard:Node::main-gpu1.rack.example.com-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/gpu-model: a6000, gpuyard.io/pool: a6000, node-role.kubernetes.io/worker: '', nvidia.com/device-plugin.config: shared-4, nvidia.com/gpu.present: 'true'}
      node: '[unknown]'
      otherServers: []
      release: v1.36.6
      revision: '[secret]'
      role: worker
      taints:
      - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-gpu2.rack.example.com-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/gpu-model: a6000, gpuyard.io/pool: a6000, node-role.kubernetes.io/worker: '', nvidia.com/device-plugin.config: shared-4, nvidia.com/gpu.present: 'true'}
      node: '[unknown]'
      otherServers: []
      release: v1.36.6
      revision: '[secret]'
      role: worker
      taints:
      - {effect: NoSchedule, key: nvidia.com/gpu, value: present}
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Node::main-head.rack.example.com-node:
    version: 1
    inputs:
      drainSeconds: 600
      kubeconfig: '[secret]'
      labels: {gpuyard.io/pool: head}
      node: '[unknown]'
      otherServers: []
      release: v1.36.6
      revision: '[secret]'
      role: server
      taints: []
      token: '[secret]'
      vm: ''
      waitSeconds: 600
    outputs: []
  pulumi-python:dynamic/gpuyard:Roster::main:
    version: 1
    inputs:
      fixed: {network: vxlan, podCidr: 10.244.0.0/16, serviceCidr: 10.96.0.0/16}
      names: {gpu1.rack.example.com: '[unknown]', gpu2.rack.example.com: '[unknown]', head.rack.example.com: '[unknown]'}
      revisions: '[secret]'
      servers: {head.rack.example.com: ''}
      workers: [gpu1.rack.example.com, gpu2.rack.example.com]
    outputs: [lead, restarted]
