"""A Kubernetes control plane as local processes, and the simulator that stands for its nodes."""
