"""What an EKS cluster has before any add-on: its managed add-ons, and volumes on EBS."""

from ....config import Stack
from ....config.aws.eks_nodes import EBS_ZONE_LABEL
from ....config.demand import Demand
from ....config.targets.eks import NODE_MONITOR, EksCluster
from ...footprint import (
    ONE_NODE_MODES,
    SYSTEM,
    Footprint,
    Pods,
    Provisioner,
    lacks_nvidia_runtime,
    storage_class,
)
from .addons import STORAGE_CLASS

EBS = Provisioner("ebs.csi.aws.com", ONE_NODE_MODES, EBS_ZONE_LABEL)
# As their manifests have them by default.
PODS = [
    Pods("aws-node", Demand(1, 50), "every node", SYSTEM),
    Pods("kube-proxy", Demand(1, 100), "every node", SYSTEM),
    Pods("eks-pod-identity-agent", Demand(1), "every node", SYSTEM),
    Pods("ebs-csi-node", Demand(1, 30, 120), "every node", SYSTEM),
    Pods("coredns", Demand(2, 200, 140), None, SYSTEM),
    Pods("ebs-csi-controller", Demand(2, 100, 400), None, SYSTEM),
]
MONITOR = [
    Pods(NODE_MONITOR, Demand(1, 10, 30), "every node", SYSTEM),
    Pods("dcgm-server", Demand(1), "GPU nodes", SYSTEM),
]


def footprint(stack: Stack) -> Footprint:
    notes = ["EC2 was not asked whether it has the instances, or whether the account's quotas allow them."]
    if not stack.cluster_as(EksCluster).network.zones:
        notes.append("A pool with no `zone` was taken to span the region's first three zones.")
    return Footprint(
        namespaces=[SYSTEM],
        pods=[*PODS, *(MONITOR if NODE_MONITOR in stack.cluster_as(EksCluster).addons(stack) else ())],
        provisioners=[EBS],
        # EKS makes `gp2` itself.
        objects=[storage_class(STORAGE_CLASS, EBS), storage_class("gp2", EBS, default=False)],
        node_refusal=lacks_nvidia_runtime,
        not_simulated=notes,
    )
