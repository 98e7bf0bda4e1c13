#!/usr/bin/env bash
# promtool and amtool for the monitoring tests, and `ip` for the network namespace that Ray runs in.
set -euo pipefail

if command -v promtool >/dev/null && command -v amtool >/dev/null && command -v ip >/dev/null; then
  exit 0
fi

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends iproute2

# Unpacked and not installed: these packages would start servers that listen on every address.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 777 "$scratch"
cd "$scratch"
apt-get download -qq prometheus prometheus-alertmanager
for package in ./*.deb; do
  dpkg-deb --extract "$package" unpacked
done
install unpacked/usr/bin/promtool unpacked/usr/bin/amtool /usr/local/bin/
