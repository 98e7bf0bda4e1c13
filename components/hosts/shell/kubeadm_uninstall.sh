# shellcheck shell=bash
uninstall_kubernetes() {
  local config=/etc/containerd/config.toml
  systemctl disable --now kubelet
  # The other phases would ask an API server that may be gone.
  timeout 300 kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock \
    --skip-phases preflight,remove-etcd-member
  kill_containers /run/containerd/
  erase /etc/kubernetes /var/lib/etcd /etc/containerd/gpuyard.d
  rm -f /etc/cni/net.d/10-flannel.conflist /etc/systemd/system/containerd.service.d/gpuyard.conf \
    /etc/containerd/gpuyard.env /etc/apt/sources.list.d/gpuyard-kubernetes.list "$config"
  [[ ! -e $config.before-gpuyard ]] || mv "$config.before-gpuyard" "$config"
  systemctl daemon-reload
  systemctl try-restart containerd
  apt-mark unhold kubeadm kubectl kubelet
  systemctl unmask swap.target
  [[ ! -e /etc/fstab ]] || sed -i 's/^#gpuyard //' /etc/fstab
}
