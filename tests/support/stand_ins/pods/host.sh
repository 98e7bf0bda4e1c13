# shellcheck shell=bash disable=SC2034,SC2154
# Read by hosts/programs.sh on the hosts of `make test-pods`, where less is a stand-in.

# The chart's own CNI configuration is used. Its plugin lands where Debian's containerd does not look.
pod_network() { ln -sf /opt/cni/bin/flannel /usr/lib/cni/flannel; }

# Every image is pulled, and kubeadm installs CoreDNS and kube-proxy.
load_images() { :; }
SKIPPED_PHASES=

case $name in
nvidia-ctk | nvidia-container-runtime) exec "/opt/real/$name" "$@" ;;
esac
