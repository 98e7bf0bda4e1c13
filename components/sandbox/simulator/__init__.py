"""Plays the kubelets, a node autoscaler and a volume provisioner. It reports; it runs nothing."""
