# shellcheck shell=bash
# Prints what the host is as NAME=value lines, and fails with all that rules it out. It changes nothing.
PROBLEMS=()

problem() { PROBLEMS+=("$*"); }

note() { echo "NOTE=$*"; }

probe_system() {
  local system arch
  system="$(os ID) $(os VERSION_ID)" arch=$(uname -m)
  echo "SYSTEM=$system $arch"
  case $system in
  "ubuntu 22.04" | "ubuntu 24.04" | "debian 12") ;;
  *) problem "It runs $system. Install Ubuntu 22.04, Ubuntu 24.04 or Debian 12." ;;
  esac
  [[ $arch == x86_64 || $arch == aarch64 ]] || problem "It is an $arch machine. Use amd64 or arm64."
  [[ -d /run/systemd/system ]] || problem "It does not run systemd: is it a container? Use a VM or a machine."
  if [[ -n $WIREGUARD && ! -d /sys/module/wireguard ]] && ! modprobe --dry-run wireguard 2>/dev/null; then
    problem "Its kernel has no WireGuard. If the hosts share a network, give each a \`privateAddress\`."
  fi
  if ! grep -qsw memory /sys/fs/cgroup/cgroup.controllers && [[ ! -d /sys/fs/cgroup/memory ]]; then
    problem "Its kernel has no memory cgroup, without which no kubelet starts. Add \`cgroup_enable=memory\` to the" \
      "kernel's command line (on a Raspberry Pi, /boot/firmware/cmdline.txt), and reboot."
  fi
  if has ufw && [[ $(ufw status) == *"Status: active"* ]]; then
    note "ufw is on. It must admit the other nodes, $POD_CIDR and $SERVICE_CIDR."
  fi
}

# The GiB that are free for a folder, which need not exist yet.
free_for() {
  local folder=$1
  until [[ -e $folder ]]; do folder=$(dirname "$folder"); done
  echo $(($(df --output=avail -k "$folder" | tail -n 1) / 1048576))
}

probe_disks() {
  local free images=/var/lib/containerd
  [[ $DISTRIBUTION != k3s ]] || images=$(k3s_data)/agent/containerd
  free=$(free_for "$images")
  if [[ $images != /* ]]; then
    problem "k3s's \`data-dir\` is $(k3s_data). Give an absolute path."
  elif ((free < 10)); then
    problem "$images has $free GiB free for images. Free 10 GiB, or 60 for ML images, or mount a larger disk there."
  elif ((GPUS && free < 60)); then
    note "$images has $free GiB free, and ML images take 10 to 20 GiB each."
  fi
  free=$(free_for /var/lib/kubelet)
  ((free >= 2)) || problem "/var/lib has $free GiB free. Programs, logs and pods' scratch files need at least 2."
}

probe_room() {
  local memory range own
  probe_disks
  memory=$(awk '/^MemTotal/ {print int($2 / 1024)}' /proc/meminfo)
  if [[ $ROLE == server ]] && (($(nproc) < 2 || memory < 1700)); then
    problem "It has $(nproc) CPUs and $memory MiB. A server needs 2 CPUs and 2 GiB."
  fi
  for range in "podCidr $POD_CIDR" "serviceCidr $SERVICE_CIDR"; do
    own=$(ip -4 -o address show to "${range#* }" 2>/dev/null | awk 'NR == 1 {print $4}') || true
    if [[ -n $own ]]; then
      problem "Its own address, ${own%/*}, is in ${range#* }. Set gpuyard:cluster.${range% *} to an unused range."
    elif [[ -n $(ip -4 route show root "${range#* }" 2>/dev/null) ]]; then
      problem "It already has a route into ${range#* }. Set gpuyard:cluster.${range% *} to an unused range."
    fi
  done
}

interface_of() { ip -4 -o address show scope global | awk -v ip="$1/" 'index($4, ip) == 1 && !n++ {print $2}'; }

probe_network() {
  local public ip
  if ! has ip; then
    problem "It has no \`ip\` command. Run: apt-get install iproute2"
    return
  fi
  # shellcheck disable=SC2153
  public=$(getent ahostsv4 "$ADDRESS" | awk '$1 !~ /^127\./ && !n++ {print $1}') || true
  ip=${PRIVATE_ADDRESS:-$public}
  if [[ -z $PRIVATE_ADDRESS && -z $(interface_of "$ip") ]]; then
    # The address is translated, as a cloud's public ones are.
    ip=$(ip -4 -o address show dev "$(ip -4 route show default | grep -oPm1 'dev \K\S+')" 2>/dev/null |
      awk -F '[ /]+' 'NR == 1 {print $4}') || true
  fi
  if [[ -z $ip || -z $(interface_of "$ip") ]]; then
    problem "No interface has the address ${ip:-$ADDRESS}. Set \`privateAddress\` to one of: $(hostname -I)"
  elif [[ -n $(recorded address) && $ROLE == server && $(recorded address) != "$ip" ]]; then
    problem "This server joined at $(recorded address), and etcd cannot follow it to $ip. Restore the address."
  fi
  if [[ -n $LOSES_VXLAN && $(interface_of "$ip") =~ ^(tailscale|zt|wg|wt|nebula|tun) ]]; then
    note "Whenever its VPN restarts, k3s $RELEASE loses pods' traffic until k3s restarts too." \
      "Later releases mend that: remove gpuyard:cluster.release."
  fi
  # Only WireGuard uses it, and a cloud may change it at any restart.
  [[ -n $WIREGUARD ]] || public=
  printf '%s\n' "NODE_IP=$ip" "NODE_INTERFACE=$(interface_of "$ip")" "PUBLIC_IP=${public:-$ip}"
}

probe_name() {
  local joined name
  joined=$(recorded name)
  name=${NODE_NAME:-${joined:-$(uname -n | tr '[:upper:]' '[:lower:]')}}
  if [[ -n $joined && $name != "$joined" ]]; then
    problem "It joined as $joined, and a node cannot be renamed. Remove the host, run \`up\`, and add it again."
  elif [[ $name == localhost* || ! $name =~ ^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$ ]]; then
    problem "Its hostname, $name, cannot name a node. Give the host a \`nodeName\`."
  fi
  echo "NODE_NAME=$name"
}

probe_containerd() {
  local version dependents
  version=$(containerd --version 2>/dev/null | grep -oP '^\S+ \S+ v?\K\d+\.\d+') || version=0.0
  if ((${version%.*} < ${CONTAINERD_SERIES%.*})); then
    dependents=$(apt-get --simulate remove containerd runc 2>/dev/null |
      awk '$1 == "Remv" && $2 != "containerd" && $2 != "runc" {printf " %s", $2}') || true
    [[ -z $dependents ]] || problem "Installing containerd $CONTAINERD_SERIES would remove$dependents. Remove that" \
      "yourself, move to Docker's own packages (docker-ce), or use the k3s target, which has its own containerd."
  elif [[ -n $HAS_LOGINS && $(printf '%s\n' "$version" "$CONTAINERD_SERIES" | sort -V | tail -n 1) != "$CONTAINERD_SERIES" ]]; then
    # A node that has joined goes on as it was.
    "$([[ -n $(recorded cluster) ]] && echo note || echo problem)" "Its containerd $version ignores the logins in" \
      "gpuyard:cluster.registries. Run: apt-get install --allow-downgrades --allow-change-held-packages 'containerd.io=$CONTAINERD_SERIES.*'"
  fi
}

probe_membership() {
  local cluster host
  cluster=$(recorded cluster) host=$(recorded host)
  echo "INSTALLED=$(recorded release)"
  if [[ -z $cluster ]]; then
    if runs_kubernetes; then
      problem "It already runs Kubernetes. Uninstall that, or use the \`existing\` target."
    else
      probe_room
    fi
  elif [[ -n $CLUSTER_ID && $cluster != "$CLUSTER_ID" ]]; then
    problem "It is in another gpuyard cluster. Remove it from that stack, or wipe it: sudo gpuyard-uninstall"
  elif [[ $host != "$HOST_ID" ]]; then
    problem "It has already joined as host $host. If only its address changed, give it \`id: $host\`."
  fi
}

# Each card as ADDRESS (ID), for messages.
card_list() {
  local address
  for address in $(nvidia_addresses 0x030); do printf ' "%s" (%s)' "$address" "$(<"/sys/bus/pci/devices/$address/device")"; done
}

probe_missing_driver() {
  local id module cure
  cure="Take it out, or list it in the host's \`excludeGpus\`. The cards are$(card_list)."
  for id in $(card_ids); do
    if ((id < 0x1340)); then
      problem "GPU $id is older than Maxwell, and no current driver runs it. $cure"
    elif ((id < TURING && $(oldest_branch))); then
      problem "GPU $id needs NVIDIA's closed kernel modules and a newer card needs the open ones. $cure"
    fi
  done
  module=$(modinfo --field version nvidia 2>/dev/null) || module=
  if driver_is_stale; then
    note "Its NVIDIA driver was updated since it booted, so it will be rebooted."
  elif [[ -n $module && -z $(recorded driver) ]] && ((${module%%.*} < $(oldest_branch))); then
    problem "Its NVIDIA driver, $module, is too old for its GPUs. Install $(driver_branch) or later, or purge it."
  elif has nvidia-smi && [[ -z $(recorded driver)$module ]]; then
    problem "It has an NVIDIA driver with no module for kernel $(uname -r). Repair the driver, or purge it."
  elif secure_boot && [[ $(os ID) == debian ]]; then
    problem "Secure Boot is on, and a driver built here would not load." \
      "Turn it off, or install the driver and enrol its key at the console."
  fi
}

# From NVLink 5 on, the switches are not on the PCI bus, and are managed through InfiniBand cards.
probe_fabric() {
  if grep -qas SW_MNG /sys/class/infiniband/*/device/vpd && ! systemctl is-enabled nvidia-fabricmanager >/dev/null 2>&1; then
    problem "It has NVLink 5 switches and no fabric manager, so CUDA would fail. From NVIDIA's repository, install the" \
      "driver, nvidia-fabricmanager, nvlsm and infiniband-diags; load ib_umad at boot; and enable nvidia-fabricmanager."
  fi
}

probe_gpus() {
  local found address driver=none
  if [[ -e /etc/nv_tegra_release ]]; then
    found=1 driver=JetPack
    ((!GPUS)) || [[ -n $JETSON ]] || problem "It is a Jetson. Put it in a pool with \`gpu: {model: jetson}\`."
  elif [[ -n $JETSON ]]; then
    problem "Its pool's GPU is a Jetson, and it has no /etc/nv_tegra_release. Flash JetPack 6, or move it."
    return
  elif driver_works; then
    found=$(nvidia-smi -L | grep -c '^GPU') driver=$(driver_version)
    # As it will be after the reboot that a change of `excludeGpus` brings.
    for address in $(nvidia_addresses 0x030); do
      if is_excluded "$address"; then
        ! is_driven "$address" || found=$((found - 1))
      elif is_withheld "$address"; then
        found=$((found + 1))
      fi
    done
  else
    found=$(card_ids | wc -l)
    ((!GPUS)) || probe_missing_driver
  fi
  printf '%s\n' "GPUS=$found" "DRIVER=$driver" "SECURE_BOOT=$(secure_boot && echo on || echo off)"
  if ((GPUS)) && has docker; then
    note "While it is a node, Docker needs \`--device nvidia.com/gpu=all\` in place of \`--gpus all\`."
  fi
  for address in $EXCLUDED_GPUS; do
    [[ $(nvidia_addresses 0x030) == *"$address"* ]] || problem "\`excludeGpus\` has $address, and the cards are$(card_list)."
  done
  if ((GPUS && !found)); then
    problem "It has no NVIDIA GPU, and its pool declares $GPUS. Attach one, or move it to a pool without \`gpu\`."
  elif ((GPUS && found != GPUS)); then
    problem "It has $found NVIDIA GPUs, and its pool declares $GPUS. Put it in a pool with \`gpu.count: $found\`," \
      "or list a display card in the host's \`excludeGpus\`. The cards are$(card_list)."
  elif ((found && !GPUS)); then
    note "It has $found NVIDIA GPUs that will go unused, since its pool has no \`gpu\`."
  fi
}

main() {
  as_root "$@"
  echo "TIME=$(date +%s)"
  probe_system
  probe_network
  probe_name
  probe_membership
  [[ $DISTRIBUTION != kubeadm ]] || probe_containerd
  probe_gpus
  ((!GPUS)) || probe_fabric
  ((${#PROBLEMS[@]} == 0)) || fail "This host is not fit, and was not changed.$(printf '\n  - %s' "${PROBLEMS[@]}")"
}
