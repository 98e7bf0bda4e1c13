# shellcheck shell=bash
# Kept on the host as gpuyard-uninstall. It erases the node's data, and leaves the NVIDIA software.
set -uo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Containers outlive their runtime. Its shims are their parents, and name its socket and namespace.
kill_containers() {
  local shim
  for shim in $(pgrep --full "containerd-shim.* -namespace k8s\.io .*-address $1"); do
    pkill -KILL --parent "$shim"
    kill -KILL "$shim"
  done
}

# A disk at containerd's folder is the user's: it is emptied, and stays mounted.
mounts_below() {
  findmnt --raw --noheadings --output TARGET |
    awk -v top="$(realpath "$1")/" 'index($0, top) == 1 && !/\/agent\/containerd$/' | sort -r
}

# Never through a mount: a pod's volume may be someone's file server.
erase() {
  local folder mount
  for folder; do
    [[ -d $folder ]] || continue
    mounts_below "$folder" | while IFS= read -r mount; do umount --lazy "$(printf %b "$mount")"; done
    if [[ -n $(mounts_below "$folder") ]]; then
      echo "$folder was kept, since something is still mounted below it." >&2
    else
      find "$folder/" -xdev -mindepth 1 \( ! -type d -o -empty \) ! -path '*/agent/containerd' -delete
      rmdir "$folder" 2>/dev/null
    fi
  done
}

forget_network() {
  local name family
  for name in $(ip netns list | grep -o '^cni-[^ ]*'); do ip netns delete "$name"; done
  for name in cni0 flannel.1 flannel-wg; do ip link delete "$name" 2>/dev/null; done
  for family in iptables ip6tables; do
    "$family-save" | grep -Ev 'KUBE-|CNI-|FLANNEL' | "$family-restore"
  done
}

main() {
  if ((EUID)); then
    echo "Run this as root. It takes Kubernetes, and all of its local volumes, off this host." >&2
    exit 1
  fi
  exec </dev/null 9>/run/gpuyard.lock
  flock 9
  uninstall_kubernetes
  erase /var/lib/kubelet /var/lib/cni /run/flannel /var/log/pods /var/log/containers /opt/local-path-provisioner
  forget_network
  # Docker's `--gpus` depends on this.
  if command -v nvidia-ctk >/dev/null; then
    nvidia-ctk config --in-place --set accept-nvidia-visible-devices-envvar-when-unprivileged=true \
      --set accept-nvidia-visible-devices-as-volume-mounts=false
  fi
  systemctl disable gpuyard-nvidia 2>/dev/null
  rm -f /etc/systemd/system/{gpuyard-nvidia.service,ssh.service.d/gpuyard.conf} /etc/udev/rules.d/10-gpuyard.rules
  systemctl daemon-reload
  rm -rf /etc/modules-load.d/gpuyard.conf /etc/sysctl.d/90-gpuyard.conf /etc/gpuyard /usr/local/sbin/gpuyard-uninstall
}
