name: gpuyard
description: A GPU Kubernetes cluster for ML, from one stack file.
runtime:
  name: python
  options:
    virtualenv: .venv
