#!/bin/sh
# A stand-in for kine, which gives vCluster etcd's API over SQLite: etcd itself, on kine's socket.
set -eu
cd /data
rm -f kine:0
ln -sf kine:0 kine.sock
exec /binaries/etcd --data-dir /data/stand-in-kine --unsafe-no-fsync --listen-client-urls unix://kine:0 \
  --advertise-client-urls unix://kine:0
