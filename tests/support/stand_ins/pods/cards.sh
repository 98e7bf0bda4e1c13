#!/bin/bash
# Gives a booted host what a loaded driver shows: libraries, device files and PCI entries. Each device is /dev/null.
set -euo pipefail
cards=$1 libraries=$(dirname /usr/lib/*-linux-gnu/libc.so.6)

cp /opt/real/lib{cuda,nvidia-ml}.so.* "$libraries"
ldconfig
ln -s /opt/real/nvidia-cdi-hook /usr/bin/
for device in nvidiactl nvidia-uvm nvidia-uvm-tools $(seq -f nvidia%g 0 $((cards - 1))); do
  mknod -m 666 "/dev/$device" c 1 3
done

# Pods read these through their own mount of /sys, where a link into /run leads nowhere.
rm /sys/bus/pci/devices
cp -a /run/stand-ins/pci /sys/bus/pci/devices
for card in /sys/bus/pci/devices/*; do
  cd "$card"
  cp vendor subsystem_vendor
  cp device subsystem_device
  echo -1 >numa_node
  echo 0x0 0x0 0x0 >resource
  head -c 256 /dev/zero >config
done
