# shellcheck shell=bash
# Print where the control plane $1 listens, then its kubeconfig. That comes last: errors quote all output.
docker port "$1" 6443/tcp | sed -n 1p
docker exec "$1" cat /etc/kubernetes/admin.conf
