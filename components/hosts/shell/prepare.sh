# shellcheck shell=bash
# What both distributions need of a host. It ends by calling the distribution's `prepare_kubernetes`.
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
LISTS_ARE_FRESH=

# A fresh machine is often busy with its own updates, and apt waits for only one of its locks.
retry_locked() {
  local output end=$((SECONDS + 900))
  until output=$("$@" 2>&1); do
    if [[ ! $output =~ (Could not get lock|locked by another|lock was locked) ]] || ((SECONDS > end)); then
      printf '%s\n' "$output"
      return 1
    fi
    sleep 5
  done
  printf '%s\n' "$output"
}

apt_get() {
  retry_locked online apt-get --yes -o Acquire::Retries=3 -o Dpkg::Use-Pty=0 \
    -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@"
}

refresh_lists() {
  [[ -z $LISTS_ARE_FRESH ]] || return 0
  step "finish an interrupted package installation" retry_locked dpkg --force-confold --configure --pending
  # Someone else's broken source must not stop us. If one of ours is broken, the installation says so.
  apt_get update >>"$LOG" 2>&1 || true
  LISTS_ARE_FRESH=1
}

# apt would remove whatever is in the way, and all that needs it. It may do so only to packages that match REPLACES.
apt_install() {
  local options=(--no-install-recommends --allow-change-held-packages --allow-downgrades)
  refresh_lists
  if [[ -z ${REPLACES:-} || -n $(apt-get --simulate install "${options[@]}" "$@" 2>/dev/null |
    awk -v allowed="$REPLACES" '$1 == "Remv" && $2 !~ allowed') ]]; then
    options+=(--no-remove)
  fi
  step "install $*" apt_get install "${options[@]}" "$@"
}

version_of() { dpkg-query --show --showformat '${db:Status-Status} ${Version}' "$1" 2>/dev/null | sed -n 's/^installed //p' || true; }

ensure_packages() {
  local package missing=()
  for package; do [[ -n $(version_of "$package") ]] || missing+=("$package"); done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# add_source NAME KEY_URL URL SUITE. One that the host already has is kept: two keys for it would break apt.
add_source() {
  local list=/etc/apt/sources.list.d/gpuyard-$1.list key=/etc/apt/keyrings/gpuyard-$1.asc place=${3#*://}
  rm -f "$list"
  LISTS_ARE_FRESH=
  # Asked of apt, since people write one source in many ways.
  [[ $(apt-get indextargets --no-release-info | sed -n 's/^URI: //p') != *"://${place%/}/"* ]] || return 0
  mkdir -p "${key%/*}"
  download "$2" "$key"
  put "$list" 644 "deb [signed-by=$key] $3 $4"
}

# With sshd stopped, the next command cannot reach the host until it has really been down.
reboot_soon() {
  echo "$HOST: rebooting for the NVIDIA driver"
  # Early in a boot sshd refuses logins, and behind a bastion the provider's first connection is its only one.
  put /etc/systemd/system/ssh.service.d/gpuyard.conf 644 $'[Unit]\nAfter=systemd-user-sessions.service'
  step "schedule a reboot" systemd-run --on-active=5 --timer-property=AccuracySec=1s systemctl reboot
  systemctl stop ssh.socket >>"$LOG" 2>&1 || true
  systemctl stop ssh.service >>"$LOG" 2>&1 || true
}

prepare_kernel() {
  put /etc/modules-load.d/gpuyard.conf 644 $'overlay\nbr_netfilter'
  step "load the overlay and br_netfilter modules" modprobe --all overlay br_netfilter
  # Every container of root's shares the inotify limits. These are the ones that Kubeflow asks for.
  put /etc/sysctl.d/90-gpuyard.conf 644 "$(printf '%s\n' net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1 \
    fs.inotify.max_user_instances=2280 fs.inotify.max_user_watches=1255360)"
  step "apply the kernel's settings" sysctl --load /etc/sysctl.d/90-gpuyard.conf
}

main() {
  begin "$@"
  if has cloud-init; then
    # It reports errors in the user's own modules too, which are no reason to stop.
    timeout 900 cloud-init status --wait >>"$LOG" 2>&1 || true
  fi
  ensure_packages ca-certificates curl iptables kmod procps
  prepare_kernel
  ((!GPUS)) || prepare_gpus
  prepare_kubernetes
  [[ ! -e $REBOOT_DUE ]] || reboot_soon
}
