# Ray and a dashboard on a cluster that someone else runs. The pools describe nodes that it has already.
config:
  gpuyard:cluster:
    target: existing
    context: research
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
    env: {HF_HUB_DISABLE_TELEMETRY: "1"}
  gpuyard:dashboard: {enabled: true}
