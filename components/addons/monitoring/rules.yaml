# A GPU here is a card or a MIG instance, and a time slice is a fraction of one.
# Every source is aggregated before a join: while an exporter restarts, its series exist twice.
# rules.py adds the gpuyard:pool_* and gpuyard:node_pool:info series, and fills in the two IDLE_ values.
records:
  # Nodes
  - record: gpuyard:node_ready:info
    expr: |
      gpuyard:node_pool:info
      and on (node) kube_node_status_condition{condition="Ready", status="true"} == 1
  # A new node builds its driver first, and one on its way out loses its plugin early.
  - record: gpuyard:node_settled:info
    expr: |
      gpuyard:node_ready:info
      and on (node) time() - kube_node_created > 20 * 60
      unless on (node) kube_node_spec_unschedulable == 1
      unless on (node) kube_node_spec_taint{key="ToBeDeletedByClusterAutoscaler"}
  - record: gpuyard:node_gpus:healthy
    expr: |
      gpuyard:node_ready:info
        * on (node) group_left () sum by (node) (
          max by (node, resource) (kube_node_status_allocatable{resource=~"nvidia_com_(gpu|mig_.+)"})
        )
        / on (pool) group_left () gpuyard:pool_gpu_slices:declared
      or gpuyard:node_pool:info * 0
  # An unhealthy card stays in the node's capacity. After a restart, only the stack remembers it.
  - record: gpuyard:node_gpus:expected
    expr: |
      gpuyard:node_pool:info
        * on (node) group_left () sum by (node) (
          max by (node, resource) (kube_node_status_capacity{resource=~"nvidia_com_(gpu|mig_.+)"})
        )
        / on (pool) group_left () gpuyard:pool_gpu_slices:declared
        > on (pool) group_left () gpuyard:pool_node_gpus:declared
      or gpuyard:node_pool:info * on (pool) group_left () gpuyard:pool_node_gpus:declared

  # GPUs. A MIG instance has only the profiling counter, and many cards have only the other.
  - record: gpuyard:gpu_use:ratio
    expr: |
      (
        max by (node, gpu, GPU_I_ID) (DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=""}) / 100
        or max by (node, gpu, GPU_I_ID) (DCGM_FI_PROF_GR_ENGINE_ACTIVE)
      ) * on (node) group_left (pool) gpuyard:node_pool:info
  - record: gpuyard:gpu_memory_used:bytes
    expr: |
      max by (node, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_USED) * 2^20
      * on (node) group_left (pool) gpuyard:node_pool:info
  - record: gpuyard:gpu_memory:bytes
    expr: |
      max by (node, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_USED + DCGM_FI_DEV_FB_FREE) * 2^20
      * on (node) group_left (pool) gpuyard:node_pool:info
  # It looks back five minutes, which also carries it over a restart of the exporter.
  - record: gpuyard:gpu_idle:bool
    expr: |
      max_over_time(gpuyard:gpu_use:ratio[5m]) < bool ${IDLE_PERCENT} / 100
      and on (node, pool) gpuyard:node_pool:info

  # Pods. A finished pod still lists its requests.
  - record: gpuyard:pod_gpus:held
    expr: |
      sum by (namespace, pod, node) (
        max by (namespace, pod, node, container, resource) (
          kube_pod_container_resource_requests{resource=~"nvidia_com_(gpu|mig_.+)"}
        ) > 0
        and on (namespace, pod) kube_pod_status_phase{phase=~"Pending|Running"} == 1
      )
      * on (node) group_left (pool) gpuyard:node_pool:info
      / on (pool) group_left () gpuyard:pool_gpu_slices:declared
  # On a time-sliced card DCGM names any one of the pods, so there it is not believed.
  - record: gpuyard:gpu_holder:info
    expr: |
      group by (node, gpu, GPU_I_ID, namespace, pod) (label_replace(label_replace(
        group by (node, gpu, GPU_I_ID, exported_namespace, exported_pod) (
          max_over_time(DCGM_FI_DEV_FB_USED{exported_pod!=""}[5m])
        ),
        "namespace", "$1", "exported_namespace", "(.+)"), "pod", "$1", "exported_pod", "(.+)"
      ))
      and on (namespace, pod, node) (gpuyard:pod_gpus:held and on (pool) gpuyard:pool_gpu_slices:declared == 1)
  # Where a pod's own cards are not known, its node's stand for them.
  - record: gpuyard:pod_gpu_use:ratio
    expr: |
      avg by (namespace, pod, node, pool) (
        gpuyard:gpu_holder:info * on (node, gpu, GPU_I_ID) group_left (pool) gpuyard:gpu_use:ratio
      )
      or group by (namespace, pod, node, pool) (gpuyard:pod_gpus:held)
        * on (node) group_left () avg by (node) (gpuyard:gpu_use:ratio)
  - record: gpuyard:pod_gpus:idle
    expr: |
      sum by (namespace, pod, node, pool) (
        gpuyard:gpu_holder:info * on (node, gpu, GPU_I_ID) group_left (pool) gpuyard:gpu_idle:bool
      )
      or gpuyard:pod_gpus:held * on (node) group_left () min by (node) (gpuyard:gpu_idle:bool)
  - record: gpuyard:pod_gpu_memory_used:bytes
    expr: |
      sum by (namespace, pod, node, pool) (
        gpuyard:gpu_holder:info * on (node, gpu, GPU_I_ID) group_left (pool) gpuyard:gpu_memory_used:bytes
      )

  - record: gpuyard:node_unused:info
    expr: |
      gpuyard:node_pool:info
      and gpuyard:node_gpus:healthy > 0
      unless on (node) gpuyard:pod_gpus:held
      unless on (node) gpuyard:gpu_idle:bool == 0
  - record: gpuyard:pool_nodes:surplus
    expr: |
      count by (pool) (gpuyard:node_ready:info) - gpuyard:pool_nodes:min > 0
      and gpuyard:pool_nodes:max > gpuyard:pool_nodes:min

alerts:
  - alert: GpuLost
    expr: gpuyard:node_gpus:expected - gpuyard:node_gpus:healthy > 0 and gpuyard:node_settled:info
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: A node offers fewer GPUs than it should.
      description: >-
        Node {{ $labels.node }} of pool {{ $labels.pool }} has lost {{ $value | humanize }} of its GPUs.
        Run nvidia-smi on it, and look for Xid errors in its kernel log.
  # With no node known at all, it is kube-state-metrics that is down.
  - alert: GpuNodeLost
    expr: |
      gpuyard:pool_nodes:min - (count by (pool) (gpuyard:node_ready:info) or gpuyard:pool_nodes:min * 0) > 0
      and on () kube_node_created
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: A GPU pool has fewer ready nodes than its minimum.
      description: >-
        Pool {{ $labels.pool }} is short of its minimum by {{ $value | humanize }}.
        `kubectl get nodes` shows which nodes are not ready.
  # Only the errors of the card and its firmware. A program's own faults have codes too.
  - alert: GpuFault
    expr: |
      group by (node, gpu, err_code, err_msg) (DCGM_FI_DEV_XID_ERRORS{err_code=~"48|64|74|79|95|119|120|140"})
      * on (node) group_left (pool) gpuyard:node_pool:info
    labels: {severity: critical}
    annotations:
      summary: A GPU reported a hardware error.
      description: >-
        GPU {{ $labels.gpu }} of node {{ $labels.node }} reported Xid {{ $labels.err_code }}: {{ $labels.err_msg }}.
        Drain the node and restart it.
  - alert: GpuMetricsMissing
    expr: |
      gpuyard:node_gpus:healthy > 0
      and gpuyard:node_settled:info
      and on (pool) gpuyard:pool_metered:bool == 1
      unless on (node) gpuyard:gpu_use:ratio
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A node's GPUs report nothing, so an idle one goes unseen.
      description: >-
        No GPU metrics come from node {{ $labels.node }} of pool {{ $labels.pool }}.
        Read the log of its dcgm-exporter pod. If it has none, set gpuyard:monitoring.exporter.enabled.
  - alert: GpuIdle
    expr: gpuyard:pod_gpus:idle > 0
    for: ${IDLE_MINUTES}m
    labels: {severity: warning}
    annotations:
      summary: A pod holds a GPU that it does not use.
      description: >-
        Pod {{ $labels.namespace }}/{{ $labels.pod }} has kept {{ $value | printf "%.3g" }} of pool
        {{ $labels.pool }}'s GPUs below ${IDLE_PERCENT}% use for ${IDLE_MINUTES} minutes. Stop it to free them.
  - alert: GpuNodeNotReleased
    expr: gpuyard:node_unused:info and on (pool) gpuyard:pool_nodes:surplus
    for: ${IDLE_MINUTES}m
    labels: {severity: warning}
    annotations:
      summary: An unused GPU node has not been scaled down.
      description: >-
        No pod has held a GPU of node {{ $labels.node }} for ${IDLE_MINUTES} minutes, and pool {{ $labels.pool }}
        is above its minimum. Look for a pod there that cannot be evicted.
  - alert: GpuNodeUnused
    expr: gpuyard:node_unused:info unless on (pool) gpuyard:pool_nodes:surplus
    for: ${IDLE_MINUTES}m
    labels: {severity: info}
    annotations:
      summary: Nobody uses a GPU node that the stack keeps.
      description: >-
        No pod has held a GPU of node {{ $labels.node }} for ${IDLE_MINUTES} minutes.
        If it is rented, consider a lower minimum for pool {{ $labels.pool }}.
