#!/bin/bash
# Joins an Ubuntu node to EKS. Its output is in /var/log/cloud-init-output.log.
set -euo pipefail

cluster=$1 endpoint=$2 authority=$3 service_cidr=$4 kubelet_flags=$5 runtime=$6 before=$7 after=$8

bash -euo pipefail -c "$before"

# Told its cluster, the script no longer asks EKS for the service range, and would guess the DNS address.
/etc/eks/bootstrap.sh "$cluster" \
  --apiserver-endpoint "$endpoint" \
  --b64-cluster-ca "$authority" \
  --dns-cluster-ip "${service_cidr%.*}.10" \
  --kubelet-extra-args "$kubelet_flags"

# That script writes containerd's configuration afresh, without the runtime that the image had set up.
if [[ $runtime == nvidia ]]; then
  if command -v nvidia-ctk; then
    nvidia-ctk runtime configure --runtime=containerd --set-as-default
    systemctl restart containerd
  else
    echo "gpuyard: this image has no nvidia-ctk, so postBootCommands must make nvidia the default runtime" >&2
  fi
fi

bash -euo pipefail -c "$after"
