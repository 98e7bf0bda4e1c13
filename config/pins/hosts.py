"""What is installed on k3s and kubeadm hosts, and where it comes from."""

K3S_RELEASES = {
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.34": "v1.34.13+k3s1",
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.35": "v1.35.10+k3s1",
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.36": "v1.36.6+k3s1",
}
KUBEADM_RELEASES = {
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.34": "v1.34.13",
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.35": "v1.35.10",
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.36": "v1.36.6",
}
# renovate: datasource=docker depName=registry.k8s.io/pause
PAUSE_IMAGE = "registry.k8s.io/pause:3.10.1"
# Its packages' full versions differ by OS, so the newest of this major is installed and then held.
CONTAINERD_MAJOR = 2

# renovate: datasource=github-releases depName=NVIDIA/nvidia-container-toolkit
TOOLKIT = "1.20.0"
# Older releases let a container escape to its host.
OLDEST_SAFE_TOOLKIT = "1.19.1"
# The one branch that drives every card from Maxwell to Blackwell.
DRIVER_BRANCH = 580

K3S_URL = "https://github.com/k3s-io/k3s/releases/download"
KUBERNETES_URL = "https://pkgs.k8s.io/core:/stable:"
CONTAINERD_URL = "https://download.docker.com/linux"
TOOLKIT_URL = "https://nvidia.github.io/libnvidia-container"
DRIVER_URL = "https://developer.download.nvidia.com/compute/cuda/repos"
