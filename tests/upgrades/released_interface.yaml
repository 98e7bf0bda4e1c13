# What the manual and the `__all__` lists of commit 8810ba8 promised. Entries are added, and never changed.
names:
  gpuyard.components:Addon:
    positional: [site]
    keyword: []
    required: [site]
  gpuyard.components:Cluster:
    positional: [provider, kubeconfig, version, pools, ready, bundled, gpu, cni, kubelets_verifiable, simulated, deleted_with, foreign_namespaces, outputs]
    keyword: []
    required: [provider, kubeconfig, version, pools, ready]
  gpuyard.components:Platform:
    positional: [name, stack, opts]
    keyword: [target, extra_addons]
    required: [name, stack]
  gpuyard.components:Target:
    positional: [name, stack, charts, opts]
    keyword: []
    required: [name, stack, charts, opts]
  gpuyard.config:Problem:
    positional: [path, message, uses]
    keyword: []
    required: [path, message]
  gpuyard.config:Stack: null
  gpuyard.config:StackError:
    positional: [problems]
    keyword: []
    required: [problems]
  gpuyard.config:load_file:
    positional: [path]
    keyword: []
    required: [path]
  gpuyard.config:parse:
    positional: [config]
    keyword: [secrets, found]
    required: [config]
  gpuyard.components:Addon.wanted:
    positional: [stack, bundled]
    keyword: []
    required: [stack, bundled]
  gpuyard.components:Addon.charts:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Addon.own_charts:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Addon.unavailable:
    positional: [stack, charts]
    keyword: []
    required: [stack, charts]
  gpuyard.components:Addon.problems:
    positional: [stack, charts]
    keyword: []
    required: [stack, charts]
  gpuyard.components:Addon.fill_mirror:
    positional: [stack, folder]
    keyword: []
    required: [stack, folder]
  gpuyard.components:Addon.build:
    positional: [self]
    keyword: []
    required: [self]
  gpuyard.components:Addon.step_opts:
    positional: [self]
    keyword: []
    required: [self]
  gpuyard.components:Addon.opts:
    positional: [self]
    keyword: []
    required: [self]
  gpuyard.components:Addon.namespace:
    positional: [self, name]
    keyword: [privileged]
    required: [self, name]
  gpuyard.components:Addon.release:
    positional: [self, chart, settings]
    keyword: [section, namespace, values, after, resource_name, name]
    required: [self, chart, settings, section, namespace, values, after]
  gpuyard.components:Target.problems:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Target.checks:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Target.bundled:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Target.charts:
    positional: [stack]
    keyword: []
    required: [stack]
  gpuyard.components:Target.may_leave_out:
    positional: [name, needed, missing]
    keyword: []
    required: [name, needed, missing]
  gpuyard.components:Target.build:
    positional: [self, name, stack, charts]
    keyword: []
    required: [self, name, stack, charts]
  gpuyard.components.addon:Addon:
    positional: [site]
    keyword: []
    required: [site]
  gpuyard.components.addon:Endpoint:
    positional: [namespace, service, port, local_port, sign_in]
    keyword: []
    required: [namespace, service, port, local_port, sign_in]
  gpuyard.components.addon:Site:
    positional: [name, stack, cluster, charts, parent, addons]
    keyword: []
    required: [name, stack, cluster, charts, parent]
  gpuyard.components.addon:Site.ready:
    positional: [self]
    keyword: []
    required: [self]
  gpuyard.components.addon:Site.addon:
    positional: [self, kind]
    keyword: []
    required: [self, kind]
  gpuyard.components.cluster:Bundled:
    positional: [metrics_server, storage_class, cert_manager]
    keyword: []
    required: []
  gpuyard.components.cluster:Cluster:
    positional: [provider, kubeconfig, version, pools, ready, bundled, gpu, cni, kubelets_verifiable, simulated, deleted_with, foreign_namespaces, outputs]
    keyword: []
    required: [provider, kubeconfig, version, pools, ready]
  gpuyard.components.cluster:CniPaths:
    positional: [bin_dir, conf_dir]
    keyword: []
    required: []
  gpuyard.components.cluster:GpuSupply:
    positional: [driver_on_host, toolkit_on_host, runtime_class, device_list_strategy, mig_needs_reboot, containerd_socket, containerd_config]
    keyword: []
    required: []
  gpuyard.components.cluster:Target:
    positional: [name, stack, charts, opts]
    keyword: []
    required: [name, stack, charts, opts]
  gpuyard.components.cluster:kubernetes_provider:
    positional: [name, kubeconfig, identity, opts]
    keyword: []
    required: [name, kubeconfig, identity, opts]
  gpuyard.components.platform:Platform:
    positional: [name, stack, opts]
    keyword: [target, extra_addons]
    required: [name, stack]
  gpuyard.components.planning:record:
    positional: [program]
    keyword: [stack, project, answers]
    required: [program]
  gpuyard.components.planning:Plan:
    positional: [resources, warnings, outputs]
    keyword: []
    required: []
  gpuyard.components.planning:Planned:
    positional: [urn, type, name, custom, parent, inputs, depends_on, options, sources, digests, implementation]
    keyword: []
    required: [urn, type, name, custom, parent, inputs, depends_on, options]
  gpuyard.components.program:main:
    positional: []
    keyword: []
    required: []
  gpuyard.components.program:deploy:
    positional: [stack, target]
    keyword: []
    required: [stack]
  gpuyard.components.program:configured_stack:
    positional: []
    keyword: []
    required: []
  gpuyard.components.mode:planning:
    positional: []
    keyword: []
    required: []
  gpuyard.components.dynamic:Step: null
  gpuyard.components.dynamic:plainly:
    positional: [action]
    keyword: []
    required: [action]
  gpuyard.components.charts:ChartSource:
    positional: [mirror, left_out]
    keyword: []
    required: []
  gpuyard.components.releases:helm_release:
    positional: [resource_name, location]
    keyword: [name, namespace, values, opts, timeout]
    required: [resource_name, location, name, namespace, values, opts]
  gpuyard.components.addons.metrics_server:ADDONS: null
  gpuyard.components.clusters.sandbox:TARGET: null
  gpuyard.config.base:ChartSettings: null
  gpuyard.config.cluster_settings:ClusterSettings: null
  gpuyard.config.pools:Pool.of:
    positional: [name, settings, size]
    keyword: [server]
    required: [name, settings, size]
  gpuyard.config.pins.charts:Chart:
    positional: [name, repository, version]
    keyword: []
    required: [name, repository, version]
  gpuyard.config.targets.sandbox:SETTINGS: null
  gpuyard.cli.main:main:
    positional: []
    keyword: []
    required: []
fields:
  gpuyard.config:Stack: [cluster, pools, gpu, ray, dashboard, metrics_server, storage, monitoring, kubeflow, cert_manager, tenants, mirror, providers, secret_sections, layout, gpu_pools, problems, warnings]
  gpuyard.config.pools:Pool: [name, min, max, gpu, cpus, memory_gib, disk_gib, max_pods, arch, labels, taints, selector]
commands:
  gpuyard: [--version]
  doctor: [file, --stack, -s, --timeout, --json]
  init: [folder, --target, -t, --stack, -s]
  mirror: [folder, --for, --from]
  open: [page, --stack, -s, --port, --browser]
  plan: [file, --against, --json, --markdown, --allow-destroy]
  prices: [region, --types, --folder, --from]
  recover: [--stack, -s]
  rehearse: [file, --manifest, -f, --namespace, -n, --mirror, --timeout, --json]
  report: [--stack, -s, --against, --preview, --json, --allow-destroy]
  up: [--stack, -s]
  down: [--stack, -s]
  setup: []
  env: []
  schema: [--markdown]
  verify: [--stack, -s, --scale, --pool, --timeout, --scale-timeout, --json]
