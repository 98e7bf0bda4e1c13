#!/bin/sh
# Starts the real kube-network-policies, which judges the packets that nftables queues for it. Where the kernel
# lacks nftables' `queue`, an iptables rule stands in for its rules, and queues every new TCP connection.
set -eu
if ! nft 'add table inet probe; add chain inet probe queued; add rule inet probe queued queue; delete table inet probe'; then
  iptables --table mangle --flush FORWARD
  iptables --table mangle --append FORWARD --protocol tcp --match conntrack --ctstate NEW \
    --jump NFQUEUE --queue-num 100 --queue-bypass
fi
exec kube-network-policies "$@"
