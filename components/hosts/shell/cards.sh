# shellcheck shell=bash
# What NVIDIA hardware a host has, and whether its driver works.
# The first PCI device ids of two architectures. The open kernel modules begin with one, the closed ones end before the other.
TURING=0x1e00 BLACKWELL=0x2900

# The addresses of NVIDIA's PCI devices whose class starts with $1.
nvidia_addresses() {
  local device
  for device in /sys/bus/pci/devices/*; do
    if [[ -e $device && $(<"$device/vendor") == 0x10de && $(<"$device/class") == "$1"* ]]; then
      echo "${device##*/}"
    fi
  done
}

is_excluded() { [[ " ${EXCLUDED_GPUS:-} " == *" $1 "* ]]; }

is_driven() { [[ $(readlink "/sys/bus/pci/devices/$1/driver") == */nvidia ]]; }

is_withheld() { grep -qsx gpuyard-excluded "/sys/bus/pci/devices/$1/driver_override"; }

# The device ids of the cards that are for Kubernetes.
card_ids() {
  local address
  for address in $(nvidia_addresses 0x030); do is_excluded "$address" || cat "/sys/bus/pci/devices/$address/device"; done
}

# The oldest driver branch that knows every card. NEWER_DRIVERS has single cards, as ID:BRANCH.
oldest_branch() {
  local id pair branch=0
  for id in $(card_ids); do
    ((id < BLACKWELL || branch > 570)) || branch=570
    for pair in $NEWER_DRIVERS; do ((id != ${pair%:*} || branch > ${pair#*:})) || branch=${pair#*:}; done
  done
  echo "$branch"
}

has_closed_only_card() {
  local id
  for id in $(card_ids); do ((id >= TURING)) || return 0; done
  return 1
}

# The branch to install: the nearest to DRIVER_BRANCH that knows every card.
driver_branch() {
  local branch
  branch=$(oldest_branch)
  ((branch > DRIVER_BRANCH)) || branch=$DRIVER_BRANCH
  ! has_closed_only_card || ((branch <= 580)) || branch=580
  echo "$branch"
}

driver_works() { [[ $(timeout 120 nvidia-smi -L 2>/dev/null) == GPU* ]]; }

driver_is_stale() { [[ $(timeout 120 nvidia-smi 2>&1) == *"version mismatch"* ]]; }

driver_version() { nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n 1p; }

secure_boot() {
  [[ $(od -An -j4 -tu1 /sys/firmware/efi/efivars/SecureBoot-8be4df61-* 2>/dev/null) == *1 ]]
}
