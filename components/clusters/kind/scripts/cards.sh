#!/bin/bash
# Inside a GPU worker, at every start: leave it only the cards whose UUIDs are given.
# A node is privileged, so it starts with the device files of all the machine's cards.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C
driver=/proc/driver/nvidia

# While this is 1, the driver's library makes missing device files again. Newer toolkits have cleared it.
if grep -qx 'ModifyDeviceFiles: 1' $driver/params; then
  if mountpoint -q $driver; then
    umount -R $driver
  fi
  sed 's/^ModifyDeviceFiles: 1$/ModifyDeviceFiles: 0/' $driver/params >/run/gpuyard-nvidia-params
  mount --bind /run/gpuyard-nvidia-params $driver/params
fi

# A card's device file goes by its minor number, which need not be its number in nvidia-smi.
own=" "
for uuid in "$@"; do
  minor=$(nvidia-smi --query --id="$uuid" | sed -n 's/^ *Minor Number *: *//p') || true
  own+="/dev/nvidia$minor "
done

for device in /dev/nvidia[0-9]*; do
  if [[ $own != *" $device "* ]]; then
    while mountpoint -q "$device"; do
      umount "$device"
    done
    rm -f "$device"
  fi
done

seen=$(nvidia-smi --query-gpu=uuid --format=csv,noheader | sort) || true
if [ "$seen" != "$(printf '%s\n' "$@" | sort)" ]; then
  echo "$(hostname) should see the cards $*, and sees: ${seen//$'\n'/ }" >&2
  exit 1
fi
