"""Settings that k3s and kubeadm share: hosts, how to reach them, and what they download."""
