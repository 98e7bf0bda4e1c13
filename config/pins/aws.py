"""What goes with each Kubernetes minor on AWS, and where EC2 hosts get their image."""

from datetime import date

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

UBUNTU_IMAGE = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{arch}-server-*"
CANONICAL_ACCOUNTS = {"aws": "099720109477", "aws-us-gov": "513442679011", "aws-cn": "837727238323"}
