#!/bin/sh
# Starts the real kube-proxy, which would otherwise resize the shared kernel's connection table.
set -eu
sed 's/maxPerCore: .*/maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/tmp/config.conf
exec /bin/kube-proxy "$@" --config /tmp/config.conf
