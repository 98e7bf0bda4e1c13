# shellcheck shell=bash
# What NVIDIA hardware a host has, and whether its driver works.
# The first PCI device id that the open kernel modules drive.
# shellcheck disable=SC2034
TURING=0x1e00

# The device ids of NVIDIA's PCI devices whose class starts with $1.
nvidia_devices() {
  local device
  for device in /sys/bus/pci/devices/*; do
    if [[ -e $device && $(<"$device/vendor") == 0x10de && $(<"$device/class") == "$1"* ]]; then
      cat "$device/device"
    fi
  done
}

driver_works() { [[ $(timeout 120 nvidia-smi -L 2>/dev/null) == GPU* ]]; }

driver_is_stale() { [[ $(timeout 120 nvidia-smi 2>&1) == *"version mismatch"* ]]; }

driver_version() { nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n 1p; }

secure_boot() {
  [[ $(od -An -j4 -tu1 /sys/firmware/efi/efivars/SecureBoot-8be4df61-* 2>/dev/null) == *1 ]]
}
