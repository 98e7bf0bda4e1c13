"""cluster-autoscaler, and what it must be told about a group that has no node to look at."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

import pulumi

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.nodes import Node
from ....config.pins.aws import AUTOSCALER_TAGS
from ....config.pools import GPU_RESOURCE, Pool
from ....config.targets.eks import EksCluster
from ...aws.scope import Scope
from ...helm.charts import Location
from ...helm.releases import Values, conceal, helm_release, merge
from . import roles
from .live import GROUP_SEPARATOR

if TYPE_CHECKING:
    import pulumi_aws as aws

NAME, NAMESPACE = "cluster-autoscaler", "kube-system"
RESOURCE_TAG = "k8s.io/cluster-autoscaler/node-template/resources/"

READ_ACTIONS = (
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeAutoScalingInstances",
    "autoscaling:DescribeLaunchConfigurations",
    "autoscaling:DescribeScalingActivities",
    "ec2:DescribeImages",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:GetInstanceTypesFromInstanceRequirements",
)
WRITE_ACTIONS = ("autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup")


def template_tags(pool: Pool) -> dict[str, str]:
    """The room on a pool's node, as tags.

    Untold, the autoscaler assumes all of the first type's CPUs and memory, whole cards, and no disk at all.
    """
    known = {"cpu": pool.cpus, "memory": pool.memory_gib, "pods": pool.max_pods}
    # A node whose cards are all cut into named MIG instances has no plain GPU.
    room = ({GPU_RESOURCE: "0"} if pool.gpu else {}) | Node.of(pool).allocatable
    return {f"{RESOURCE_TAG}{name}": amount for name, amount in room.items() if known.get(name, True)}


def priorities(stack: Stack) -> dict[str, list[str]]:
    """Patterns for the names of Auto Scaling groups. The highest that can take a pod is woken."""
    pools, ranked = stack.pools_as(EksPool), {"1": [".*"]}
    for pool in stack.layout:
        settings = pools[pool.name]
        rank = 30 if settings.reservation else 20 if settings.capacity == "spot" else 10
        # An untainted GPU pool would otherwise be woken for pods that need no GPU.
        if pool.gpu and pool.is_open:
            rank //= 5
        ranked.setdefault(str(rank), []).append(f"^eks-{pool.name}{GROUP_SEPARATOR}")
    return ranked


def autoscaler_values(stack: Stack, cluster: str, region: str) -> Values:
    settings = stack.cluster_as(EksCluster)
    idle = f"{settings.autoscaler.idle_minutes}m"
    builds_drivers = any(pool.image.driver == "operator" for pool in stack.pools_as(EksPool).values())
    return {
        "fullnameOverride": NAME,
        "cloudProvider": "aws",
        "awsRegion": region,
        "autoDiscovery": {"clusterName": cluster},
        "image": {"tag": AUTOSCALER_TAGS[settings.version]},
        "rbac": {"serviceAccount": {"name": NAME}},
        "resources": {"requests": {"cpu": "100m", "memory": "300Mi"}},
        # It remembers an emptied group's last node until it restarts, whatever has changed since.
        "podAnnotations": {"gpuyard.io/node-shapes": _shapes_digest(stack)},
        "expanderPriorities": priorities(stack),
        "extraArgs": {
            "expander": "priority,least-waste",
            "scale-down-unneeded-time": idle,
            "scale-down-delay-after-add": idle,
            # A node with any GPU in use is never drained to pack its job elsewhere. Zero would mean never.
            "scale-down-gpu-utilization-threshold": "0.00001",
            # A pod with an emptyDir, or in kube-system, would otherwise hold an idle node.
            "skip-nodes-with-local-storage": "false",
            "skip-nodes-with-system-pods": "false",
            # Long enough that spot groups cannot take turns at failing while on-demand waits.
            "initial-node-group-backoff-duration": "20m",
            "max-node-provision-time": "30m" if builds_drivers else "15m",
        },
    }


def _shapes_digest(stack: Stack) -> str:
    shapes = [
        [dict(pool.labels), sorted(map(str, pool.taints)), template_tags(pool)] for pool in stack.layout
    ]
    return f"sha256-{hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:12]}"


def statements(scope: Scope) -> list[roles.Statement]:
    account = scope.account
    groups = f"arn:{account.partition}:eks:{account.region}:*:nodegroup/{scope.cluster}/*"
    owned = {"StringEquals": {f"aws:ResourceTag/k8s.io/cluster-autoscaler/{scope.cluster}": "owned"}}
    return [
        roles.allow(READ_ACTIONS),
        # Its only source of an empty group's labels, taints and tags.
        roles.allow(["eks:DescribeNodegroup"], groups),
        roles.allow(WRITE_ACTIONS, Condition=owned),
    ]


def install(
    scope: Scope, stack: Stack, cluster: aws.eks.Cluster, location: Location, opts: pulumi.ResourceOptions
) -> pulumi.Resource:
    role = roles.role(scope, "autoscaler", roles.PODS, statements=statements(scope))
    identity = roles.associate(scope, "autoscaler", cluster, f"{NAMESPACE}/{NAME}", role)
    extra = stack.cluster_as(EksCluster).autoscaler.values
    ours = autoscaler_values(stack, scope.cluster, scope.account.region)
    return helm_release(
        f"{scope.name}-autoscaler",
        location,
        name=NAME,
        namespace=NAMESPACE,
        values=merge(ours, conceal(extra) if "cluster" in stack.secret_sections else extra),
        opts=opts.merge(pulumi.ResourceOptions(depends_on=[identity])),
    )
