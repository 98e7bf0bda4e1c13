#!/usr/bin/env bash
# What the test hosts are built and booted with.
set -euo pipefail

packages=(debootstrap gpg gpg-agent iproute2 openssh-client systemd-container util-linux)
if ((EUID == 0)) && ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
