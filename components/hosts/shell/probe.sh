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
  if has ufw && [[ $(ufw status) == *"Status: active"* ]]; then
    note "ufw is on. It must admit the other nodes, $POD_CIDR and $SERVICE_CIDR."
  fi
}

probe_room() {
  local free memory range
  free=$(($(df --output=avail -k /var/lib | tail -n 1) / 1048576))
  memory=$(awk '/^MemTotal/ {print int($2 / 1024)}' /proc/meminfo)
  if ((free < 10)); then
    problem "/var/lib has $free GiB free. Free or add disk: at least 10 GiB, and 60 for ML images."
  elif ((GPUS && free < 60)); then
    note "/var/lib has $free GiB free, and ML images take 10 to 20 GiB each."
  fi
  if [[ $ROLE == server ]] && (($(nproc) < 2 || memory < 1700)); then
    problem "It has $(nproc) CPUs and $memory MiB. A server needs 2 CPUs and 2 GiB."
  fi
  for range in "podCidr $POD_CIDR" "serviceCidr $SERVICE_CIDR"; do
    if [[ -n $(ip -4 route show root "${range#* }" 2>/dev/null) ]]; then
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

minor() { cut -d . -f 2 <<<"$1"; }

probe_membership() {
  local cluster host installed
  cluster=$(recorded cluster) host=$(recorded host) installed=$(recorded release)
  if [[ -z $cluster ]]; then
    if has_cluster; then
      problem "It already runs Kubernetes. Uninstall that, or use the \`existing\` target."
    else
      probe_room
    fi
  elif [[ -n $CLUSTER_ID && $cluster != "$CLUSTER_ID" ]]; then
    problem "It is in another gpuyard cluster. Remove it from that stack, or wipe it: sudo gpuyard-uninstall"
  elif [[ $host != "$HOST_ID" ]]; then
    problem "It has already joined as host $host. If only its address changed, give it \`id: $host\`."
  elif [[ -n $installed ]] && ! printf '%s\n' "$installed" "$RELEASE" | sort --version-sort --check=quiet; then
    problem "It runs $installed, and Kubernetes cannot be downgraded to $RELEASE." \
      "Restore gpuyard:cluster.version, or set gpuyard:cluster.release to $installed."
  elif [[ -n $installed ]] && (($(minor "$RELEASE") > $(minor "$installed") + 1)); then
    problem "It runs $installed, and $RELEASE skips a minor." \
      "Set gpuyard:cluster.version to 1.$(($(minor "$installed") + 1)) first."
  fi
}

probe_missing_driver() {
  local id
  for id in $(nvidia_devices 0x030); do
    ((id >= 0x1340)) || problem "GPU $id is older than Maxwell, and no current driver runs it. Take it out."
    if ((id < TURING && DRIVER_BRANCH > 580)); then
      problem "GPU $id is older than Turing. Set gpuyard:cluster.nvidia.driverBranch to 580."
    fi
  done
  if driver_is_stale; then
    note "Its NVIDIA driver was updated since it booted, so it will be rebooted."
  elif has nvidia-smi && [[ -z $(recorded driver) ]] && ! modinfo nvidia >/dev/null 2>&1; then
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
  local found driver=none
  if [[ -e /etc/nv_tegra_release ]]; then
    found=1 driver=JetPack
    ((!GPUS)) || [[ -n $JETSON ]] || problem "It is a Jetson. Put it in a pool with \`gpu: {model: jetson}\`."
  elif [[ -n $JETSON ]]; then
    problem "Its pool's GPU is a Jetson, and it has no /etc/nv_tegra_release. Flash JetPack 6, or move it."
    return
  elif driver_works; then
    found=$(nvidia-smi -L | grep -c '^GPU') driver=$(driver_version)
  else
    found=$(nvidia_devices 0x030 | wc -l)
    ((!GPUS)) || probe_missing_driver
  fi
  printf '%s\n' "GPUS=$found" "DRIVER=$driver" "SECURE_BOOT=$(secure_boot && echo on || echo off)"
  if ((GPUS)) && has docker; then
    note "While it is a node, Docker needs \`--device nvidia.com/gpu=all\` in place of \`--gpus all\`."
  fi
  if ((GPUS && !found)); then
    problem "It has no NVIDIA GPU, and its pool declares $GPUS. Attach one, or move it to a pool without \`gpu\`."
  elif ((GPUS && found != GPUS)); then
    problem "It has $found NVIDIA GPUs, and its pool declares $GPUS. Put it in a pool with \`gpu.count: $found\`."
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
  probe_gpus
  ((!GPUS)) || probe_fabric
  ((${#PROBLEMS[@]} == 0)) || fail "This host is not fit, and was not changed.$(printf '\n  - %s' "${PROBLEMS[@]}")"
}
