# shellcheck shell=bash
# The driver, the fabric manager and the container toolkit, all before Kubernetes first starts.
TOOLKIT_PACKAGES=(nvidia-container-toolkit nvidia-container-toolkit-base libnvidia-container-tools libnvidia-container1)

# Prints "-open" where every card can use the open kernel modules, which the newest cards need.
module_kind() { has_closed_only_card || echo -open; }

is_offered() { [[ $(apt-cache policy "$1") == *Candidate:\ [0-9]* ]]; }

# The installed packages that follow the kernel through its updates, such as linux-image-generic.
kernel_metapackages() {
  dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' 'linux-*' 2>/dev/null |
    sed -nE '/nvidia|[0-9]\.[0-9]+\.[0-9]/d; s/^installed (linux-(image|headers|modules)-.*)/\1/p'
}

# Prints the packages that make a newer kernel as whole as the running one. A module's package brings only the
# bare image, which lacks most network drivers.
whole_kernel() {
  local package extra
  for package in $(kernel_metapackages); do
    ! is_offered "$package" || echo "$package"
    [[ $package == linux-image-* && -n $(version_of "linux-modules-extra-$(uname -r)") ]] || continue
    for extra in "linux-modules-extra-${package#linux-image-}" "linux-image-extra-${package#linux-image-}"; do
      ! is_offered "$extra" || echo "$extra"
    done
  done
}

# Prints the packages named $1-FLAVOUR that follow the kernel through its updates, or else the running kernel's.
kernel_packages() {
  local flavour found=
  for flavour in $(kernel_metapackages | sed -n 's/^linux-image-virtual/generic/p; s/^linux-image-//p'); do
    ! is_offered "$1-$flavour" || found+=" $1-$flavour"
  done
  [[ -n $found ]] || ! is_offered "$1-$(uname -r)" || found=$1-$(uname -r)
  echo "$found"
}

# Canonical's prebuilt modules are signed, so they load under Secure Boot. They, or the headers, may be a newer kernel's.
install_ubuntu_driver() {
  local branch=$DRIVER_BRANCH-server driver packages
  driver=$branch$(module_kind)
  refresh_lists
  read -ra packages <<<"$(kernel_packages "linux-modules-nvidia-$driver")"
  if ((${#packages[@]})); then
    packages+=("nvidia-headless-no-dkms-$driver")
  elif secure_boot; then
    fail "Secure Boot is on, and Ubuntu has no signed $driver driver for kernel $(uname -r)." \
      "Update the kernel and reboot, or turn Secure Boot off."
  else
    read -ra packages <<<"$(kernel_packages linux-headers) nvidia-headless-$driver"
  fi
  [[ ${packages[0]} == *"$(uname -r)" ]] || mapfile -tO "${#packages[@]}" packages < <(whole_kernel)
  packages+=("nvidia-utils-$branch" "libnvidia-decode-$branch" "libnvidia-encode-$branch")
  # A desktop would lose its screen with nouveau.
  [[ ! -e /etc/systemd/system/display-manager.service ]] || packages+=("nvidia-driver-$driver")
  apt_install "${packages[@]}"
}

# Debian's own driver is too old for current cards and CUDA.
install_debian_driver() {
  local kernel flavour repository=$DRIVER_URL/debian12/x86_64
  kernel=$(uname -r) flavour=$(uname -r | sed -E 's/^[^-]*(-[0-9]+)?-//')
  [[ $(uname -m) == x86_64 ]] || repository=$DRIVER_URL/debian12/sbsa
  add_source driver "$repository/3bf863cc.pub" "$repository/" /
  apt_install "nvidia-driver-pinning-$DRIVER_BRANCH"
  local packages=("linux-headers-$flavour" nvidia-driver-cuda "nvidia-kernel$(module_kind)-dkms")
  if is_offered "linux-headers-$kernel"; then
    packages+=("linux-headers-$kernel")
  else
    # The archive has dropped this kernel, so the host moves to the current one.
    packages+=("linux-image-$flavour")
    touch "$REBOOT_DUE"
  fi
  apt_install "${packages[@]}"
}

ensure_driver() {
  driver_works && return
  DRIVER_BRANCH=$(driver_branch)
  if ! driver_is_stale && { ! has nvidia-smi || [[ -n $(recorded driver) ]]; }; then
    echo "$HOST: installing NVIDIA driver $DRIVER_BRANCH"
    record driver "$DRIVER_BRANCH"
    # A driver of ours that does not know the cards makes way.
    REPLACES='nvidia|cuda' "install_$(os ID)_driver"
  fi
  put /etc/modprobe.d/gpuyard-nouveau.conf 644 $'blacklist nouveau\noptions nouveau modeset=0'
  if [[ $(lsmod) == *nouveau* ]]; then
    ! has update-initramfs || step "take nouveau out of the initramfs" update-initramfs -u -k all
  else
    modprobe nvidia >>"$LOG" 2>&1 || true
  fi
  driver_works || touch "$REBOOT_DUE"
}

# Without it nvidia-smi works on an NVSwitch host, and CUDA does not. It must match the driver exactly.
ensure_fabric_manager() {
  local version package
  [[ -n $(nvidia_addresses 0x0680) ]] || return 0
  if ! systemctl cat nvidia-fabricmanager >/dev/null 2>&1; then
    version=$(modinfo --field version nvidia 2>/dev/null) ||
      version=$(version_of nvidia-driver-cuda)$(version_of "nvidia-utils-$DRIVER_BRANCH-server")
    refresh_lists
    # Ubuntu's archive has the first name. From branch 580 on, NVIDIA's has the second.
    for package in "nvidia-fabricmanager-${version%%.*}" nvidia-fabricmanager; do
      [[ $(apt-cache madison "$package") != *" ${version%%-*}-"* ]] || break
    done
    apt_install "$package=${version%%-*}-*"
  fi
  step "enable the fabric manager" systemctl enable nvidia-fabricmanager
  [[ -e $REBOOT_DUE ]] || JOURNAL=nvidia-fabricmanager step "start the fabric manager" \
    systemctl start nvidia-fabricmanager
}

ensure_toolkit() {
  local package
  for package in "${TOOLKIT_PACKAGES[@]}"; do
    [[ $(version_of "$package") != "$TOOLKIT_VERSION"-* ]] || continue
    add_source toolkit "$TOOLKIT_URL/gpgkey" "$TOOLKIT_URL/stable/deb/$(dpkg --print-architecture)" /
    apt_install "${TOOLKIT_PACKAGES[@]/%/=$TOOLKIT_VERSION-*}"
  done
  step "hold the container toolkit" retry_locked apt-mark hold "${TOOLKIT_PACKAGES[@]}"
  # CUDA images ask for every GPU through a variable. Only the device plugin's mounts may grant one.
  step "configure the container toolkit" nvidia-ctk config --in-place \
    --set accept-nvidia-visible-devices-envvar-when-unprivileged=false \
    --set accept-nvidia-visible-devices-as-volume-mounts=true
}

# The driver makes /dev/nvidia-uvm only for a process that asks, and a container gets only the nodes that exist.
# Then nvidia-smi works in it, and CUDA does not.
ensure_device_nodes() {
  local runtimes="k3s.service k3s-agent.service containerd.service"
  put /etc/systemd/system/gpuyard-nvidia.service 644 "$(printf '%s\n' '[Unit]' \
    "Description=NVIDIA's device nodes" "Before=$runtimes nvidia-cdi-refresh.service" '[Service]' Type=oneshot \
    TimeoutStartSec=300 'ExecStart=-/usr/bin/env modprobe nvidia-uvm' 'ExecStart=-/usr/bin/env nvidia-smi -L' \
    'ExecStart=-/usr/bin/env nvidia-ctk system create-device-nodes --control-devices' '[Install]' "WantedBy=$runtimes")"
  step "enable the unit that makes NVIDIA's device nodes" systemctl enable gpuyard-nvidia
}

# The device plugin takes every card that the driver has, so the driver must not get an excluded one. Any of the
# cards may be the one that loads the driver, so each rule runs for them all.
exclude_cards() {
  local address rules=/etc/udev/rules.d/10-gpuyard.rules lines=
  for address in $(nvidia_addresses 0x030); do
    if [[ $(readlink "/sys/bus/pci/devices/$address/driver") == */vfio-pci ]]; then
      continue
    elif is_excluded "$address"; then
      lines+="ACTION==\"add\", SUBSYSTEM==\"pci\", ATTR{vendor}==\"0x10de\", ATTR{[pci/$address]driver_override}=\"gpuyard-excluded\""$'\n'
      is_withheld "$address" || touch "$REBOOT_DUE"
    elif is_withheld "$address"; then
      touch "$REBOOT_DUE"
    fi
  done
  if [[ -n $lines ]]; then put "$rules" 644 "$lines"; else rm -f "$rules"; fi
}

# New libraries under a loaded module stop every GPU pod. Prebuilt modules also tie the kernel down.
stop_unattended_upgrades() {
  local patterns='"nvidia-"; "libnvidia-"; "cuda-"; "libcuda"; "firmware-nvidia"; "xserver-xorg-video-nvidia";'
  if [[ $(dpkg-query --show --showformat '${db:Status-Abbrev}' 'linux-modules-nvidia-*' 2>/dev/null) == *ii* ]]; then
    patterns+=' "linux-(image|modules|headers|objects|signatures)-";'
  fi
  put /etc/apt/apt.conf.d/52gpuyard 644 "Unattended-Upgrade::Package-Blacklist { $patterns };"
}

prepare_gpus() {
  if [[ -z $JETSON ]]; then
    exclude_cards
    ensure_driver
    ensure_fabric_manager
  fi
  ensure_toolkit
  [[ -n $JETSON ]] || ensure_device_nodes
  stop_unattended_upgrades
}
