"""Container images that no chart pins for us."""

# renovate: datasource=docker depName=docker.io/library/python
GPU_CHECK = "docker.io/library/python:3.13.7-slim-bookworm"
# renovate: datasource=docker depName=docker.io/library/busybox
BUSYBOX_TAG = "1.37.0"

# Both of NVIDIA's pinned charts name 0.20.0, which crash-loops once a config that it used is removed
# (NVIDIA/k8s-device-plugin#1982).
# renovate: datasource=github-releases depName=NVIDIA/k8s-device-plugin
DEVICE_PLUGIN_TAG = "v0.20.2"

RAY_REPOSITORY = "docker.io/rayproject/ray"
# renovate: datasource=pypi depName=ray
RAY_VERSION = "2.55.0"
# Ray Client needs the same Python minor on both sides, and Kubeflow's notebooks have 3.12.
RAY_PYTHON = "py312"
RAY_CUDA = "cu128"
