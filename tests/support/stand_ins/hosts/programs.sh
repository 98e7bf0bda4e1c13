#!/bin/bash
# Stand-ins on a test host, and wrappers that fit real programs to it. The first argument names the one meant.
set -eu
RUN=/run/stand-ins
MODULE=/usr/share/stand-in-nvidia-module
TRACE=/var/log/stand-ins.log
SKIPPED_PHASES=addon
name=$1
shift

load_driver() {
  local device
  cp $MODULE $RUN/nvidia
  for device in "$RUN"/pci/*; do
    [[ -s $device/driver_override ]] || ! grep -qs ^0x030 "$device/class" || ln -s drivers/nvidia "$device/driver"
  done
}

power_on() {
  local card number=0 setting mount address
  mkdir -p $RUN/pci $RUN/sys
  for card in $(</etc/stand-in-cards); do
    number=$((number + 1))
    address=0000:0$number:00.0
    mkdir "$RUN/pci/$address"
    echo 0x10de >"$RUN/pci/$address/vendor"
    echo "${card%:*}" >"$RUN/pci/$address/class"
    echo "${card#*:}" >"$RUN/pci/$address/device"
    # udev's part.
    grep -ohsP "\[pci/$address]driver_override}=\"\K[^\"]+" /etc/udev/rules.d/* >"$RUN/pci/$address/driver_override" || true
  done
  mount -t tmpfs tmpfs /sys/bus
  mkdir -p /sys/bus/pci
  ln -s $RUN/pci /sys/bus/pci/devices
  # The kubelet and gpuyard set these, and the kernel is not this host's own.
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}} \
    fs/inotify/max_user_{instances,watches}; do
    cp "/proc/sys/$setting" $RUN/sys/"${setting//\//.}"
    chmod 644 $RUN/sys/"${setting//\//.}"
    mount --bind $RUN/sys/"${setting//\//.}" "/proc/sys/$setting"
  done
  for mount in $(findmnt --noheadings --list --output TARGET --types cgroup); do mount -o remount,bind,rw "$mount"; done
  if ((number)) && [[ ! -e $MODULE || -e /etc/apt/sources.list.d/gpuyard-driver.list ]] &&
    ! grep -qrs 'blacklist nouveau' /etc/modprobe.d; then
    touch $RUN/nouveau
  elif [[ -e $MODULE ]]; then
    load_driver
  fi
  echo boot >>$TRACE
}

nvidia_smi() {
  if [[ ! -e $RUN/nvidia ]]; then
    echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
    exit 9
  elif ! cmp -s $RUN/nvidia $MODULE; then
    echo "Failed to initialize NVML: Driver/library version mismatch"
    exit 18
  elif [[ ${1:-} == -L ]]; then
    find $RUN/pci -name driver | awk '{print "GPU " NR - 1 ": Stand-in (UUID: GPU-" NR ")"}'
  else
    cat $MODULE
  fi
}

pod_network() {
  mkdir -p /etc/cni/net.d
  echo '{"cniVersion": "0.3.1", "name": "stand-in", "plugins": [{"type": "bridge", "bridge": "cni0",
    "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.250.0.0/24"}}]}' >/etc/cni/net.d/05-stand-in.conflist
}

load_images() { ctr -n k8s.io images import "/opt/real/$1.tar"; }

# Debian's containerd, with the settings that a container needs.
containerd() {
  if [[ ${1:-} == --version ]]; then
    echo "containerd containerd.io v$(dpkg-query --show --showformat '${Version}' containerd.io) stand-in"
    return
  fi
  pod_network
  sed -e 's/SystemdCgroup = true/SystemdCgroup = false/' \
    -e '/^sandbox_image/a restrict_oom_score_adj = true\ndisable_apparmor = true\ncni.bin_dir = "/usr/lib/cni"' \
    /etc/containerd/config.toml >$RUN/containerd.toml
  exec /usr/bin/containerd --config $RUN/containerd.toml
}

kubeadm() {
  local real=/opt/real/kubeadm-$1 options=()
  shift
  echo "kubeadm $*" >>$TRACE
  case "$1 ${2:-}" in
  "init --config")
    load_images server
    options=(--skip-phases "$SKIPPED_PHASES")
    ;&
  "join --config")
    load_images node
    ;&
  upgrade*)
    # The kernel is shared, containerd is older than it says, and there is no CoreDNS.
    options+=(--ignore-preflight-errors "SystemVerification,Swap,FileExisting-crictl,ContainerRuntimeVersion")
    options+=(--ignore-preflight-errors "CoreDNSUnsupportedPlugins,CoreDNSMigration")
    ;;
  esac
  exec "$real" "$@" "${options[@]}"
}

kubelet() {
  local real=/opt/real/kubelet-$1
  shift
  [[ ${1:-} != --version ]] || exec "$real" --version
  exec "$real" "$@" --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf --cgroup-driver cgroupfs --cgroups-per-qos=false \
    --enforce-node-allocatable '' --fail-swap-on=false --oom-score-adj 0 --eviction-hard 'memory.available<1Mi' \
    --image-gc-high-threshold 100
}

# shellcheck source=/dev/null
[[ ! -e /opt/real/host.sh ]] || source /opt/real/host.sh

case $name in
power-on) power_on ;;
nvidia-smi) nvidia_smi "$@" ;;
containerd | kubeadm | kubelet) "$name" "$@" ;;
lsmod) [[ ! -e $RUN/nouveau ]] || echo "nouveau 1 0" ;;
modinfo) cat $MODULE ;;
modprobe) [[ $* != nvidia || -e $RUN/nvidia ]] || load_driver ;;
nvidia-ctk)
  echo "$name $*" >>$TRACE
  [[ $* != *create-device-nodes* || ! -e $RUN/nvidia ]] || touch /dev/nvidia-uvm
  ;;
nvidia-container-runtime)
  echo "$name $*" >>$TRACE
  exec runc "$@"
  ;;
*) echo "$name $*" >>$TRACE ;;
esac
