"""What goes with each Kubernetes minor on AWS, and where EC2 hosts get their image."""

from datetime import date

AUTOSCALER_IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler"
AUTOSCALER_TAGS = {
    # renovate: datasource=docker depName=registry.k8s.io/autoscaling/cluster-autoscaler
    "1.34": "v1.34.5",
    # renovate: datasource=docker depName=registry.k8s.io/autoscaling/cluster-autoscaler
    "1.35": "v1.35.2",
    # renovate: datasource=docker depName=registry.k8s.io/autoscaling/cluster-autoscaler
    "1.36": "v1.36.1",
}

# From these days on, the control plane costs six times as much.
EKS_EXTENDED_SUPPORT = {
    "1.34": date(2026, 12, 2),
    "1.35": date(2027, 3, 27),
    "1.36": date(2027, 8, 2),
}

# AWS's PyTorch, which has libfabric and aws-ofi-nccl. It is for x86 alone.
EFA_TORCH_IMAGE = (
    "public.ecr.aws/deep-learning-containers/pytorch-training:2.9.0-gpu-py312-cu130-ubuntu22.04-ec2"
)
# The first release of EKS's image with a driver newer than this branch.
STOCK_DRIVER_BRANCH, NEWER_DRIVER_SINCE = 580, "20260917"

UBUNTU_IMAGE = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{arch}-server-*"
CANONICAL_ACCOUNTS = {"aws": "099720109477", "aws-us-gov": "513442679011", "aws-cn": "837727238323"}
