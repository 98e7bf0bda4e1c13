"""What k3s and kubeadm share: machines reached over SSH, and their life as nodes."""
