# shellcheck shell=bash
# Where a node's data is, and whether there is any.
K3S_DEFAULT=/var/lib/rancher/k3s

# k3s's data folder: the last `data-dir` in the user's own drop-in files, or the default.
k3s_data() {
  local folder
  folder=$(sed -snE "s/^(\xef\xbb\xbf)? *[\"']?data-dir[\"']? *: *[\"']?([^\"'#]*[^\"'#[:space:]\/]).*/\2/p" \
    /etc/rancher/k3s/config.yaml.d/*.y*ml 2>/dev/null | tail -n 1) || true
  echo "${folder:-$K3S_DEFAULT}"
}

# A folder that holds no file, such as the mount point of a disk that waits for images, is no cluster.
runs_kubernetes() {
  [[ ! -e $(k3s_data)/agent/kubelet.kubeconfig ]] || return 0
  has_cluster && [[ -n $(find /etc/kubernetes/kubelet.conf /var/lib/{rancher/{k3s,rke2},k0s}/ \
    /var/snap/microk8s/current/ -xdev -type f -print -quit 2>/dev/null) ]]
}
