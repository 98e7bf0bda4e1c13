"""A kubeadm cluster on test hosts whose pods run the add-ons' own programs. See `cluster`."""
