"""What is installed on k3s and kubeadm hosts, and where it comes from."""

K3S_RELEASES = {
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.34": "v1.34.13+k3s1",
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.35": "v1.35.10+k3s1",
    # renovate: datasource=github-releases depName=k3s-io/k3s
    "1.36": "v1.36.6+k3s1",
}
# The first release of each minor that makes its VXLAN device again when the interface below it comes back.
K3S_RESTORES_VXLAN = {"1.34": "v1.34.9", "1.35": "v1.35.6", "1.36": "v1.36.2"}
KUBEADM_RELEASES = {
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.34": "v1.34.13",
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.35": "v1.35.10",
    # renovate: datasource=github-releases depName=kubernetes/kubernetes
    "1.36": "v1.36.6",
}
# Below docker.io/rancher, from each release's k3s-images.txt, by the packaged component that needs them.
K3S_IMAGES = {
    "v1.36.6+k3s1": {
        "coredns": ("mirrored-coredns-coredns:1.14.7", "mirrored-pause:3.10.2"),
        "local-storage": ("local-path-provisioner:v0.0.37", "mirrored-library-busybox:1.37.0"),
        "metrics-server": ("mirrored-metrics-server:v0.9.0",),
        "servicelb": ("klipper-lb:v0.4.17",),
        "traefik": ("mirrored-library-traefik:3.7.15", "klipper-helm:v0.13.3-build20261021"),
    }
}
# Below registry.k8s.io, those of `kubeadm config images list` that do not have the release's own tag.
KUBEADM_IMAGES = {
    "1.34": ("coredns/coredns:v1.12.1", "etcd:3.6.5-0", "pause:3.10.1"),
    "1.35": ("coredns/coredns:v1.13.1", "etcd:3.6.6-0", "pause:3.10.1"),
    "1.36": ("coredns/coredns:v1.14.2", "etcd:3.6.8-0", "pause:3.10.2"),
}
# renovate: datasource=docker depName=registry.k8s.io/pause
PAUSE_IMAGE = "registry.k8s.io/pause:3.10.1"
# Its packages' full versions differ by OS, so the newest of this series is installed and then held.
# The next one drops the setting that registry logins use.
CONTAINERD_SERIES = "2.3"

# renovate: datasource=github-releases depName=NVIDIA/nvidia-container-toolkit
TOOLKIT = "1.20.2"
# Older releases let a container escape to its host.
OLDEST_SAFE_TOOLKIT = "1.19.1"
# The last branch that drives Maxwell, Pascal and Volta. A card that needs a newer one gets that.
DRIVER_BRANCH = 580

K3S_URL = "https://github.com/k3s-io/k3s/releases/download"
KUBERNETES_URL = "https://pkgs.k8s.io/core:/stable:"
CONTAINERD_URL = "https://download.docker.com/linux"
TOOLKIT_URL = "https://nvidia.github.io/libnvidia-container"
DRIVER_URL = "https://developer.download.nvidia.com/compute/cuda/repos"
