"""cluster-autoscaler, and what it must be told about a group that has no node to look at."""

from __future__ import annotations

import hashlib
import json

import pulumi

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.nodes import Node
from ....config.pins.aws import AUTOSCALER_TAGS
from ....config.pins.charts import CLUSTER_AUTOSCALER, Chart
from ....config.pools import GPU_RESOURCE, Pool
from ....config.targets.eks import EksCluster
from ...cloud import Cloud, Statement, allow
from ...cluster import Cluster, Target
from ...helm.charts import ChartSource
from ...helm.releases import Values, conceal, helm_release, merge
from .live import GROUP_SEPARATOR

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


def statements(cloud: Cloud) -> list[Statement]:
    groups = f"arn:{cloud.partition}:eks:{cloud.region}:*:nodegroup/{cloud.cluster_name}/*"
    owned = {"StringEquals": {f"aws:ResourceTag/k8s.io/cluster-autoscaler/{cloud.cluster_name}": "owned"}}
    return [
        allow(READ_ACTIONS),
        # Its only source of an empty group's labels, taints and tags.
        allow(["eks:DescribeNodegroup"], groups),
        allow(WRITE_ACTIONS, Condition=owned),
    ]


def chart(stack: Stack) -> Chart:
    return CLUSTER_AUTOSCALER.at(stack.cluster_as(EksCluster).autoscaler.version)


def install(
    target: Target, stack: Stack, cluster: Cluster, charts: ChartSource, *after: pulumi.Resource
) -> pulumi.Resource:
    """The release. Like an add-on it knows only the `Cluster` record, but its URN is below the target's."""
    cloud, extra = cluster.cloud, stack.cluster_as(EksCluster).autoscaler.values
    assert cloud and cloud.iam
    identity = cloud.iam.pod_role("autoscaler", f"{NAMESPACE}/{NAME}", target, statements=statements(cloud))
    ours = autoscaler_values(stack, cloud.cluster_name, cloud.region)
    return helm_release(
        f"{target.prefix}-autoscaler",
        charts.locate(chart(stack)),
        name=NAME,
        namespace=NAMESPACE,
        values=merge(ours, conceal(extra) if "cluster" in stack.secret_sections else extra),
        opts=pulumi.ResourceOptions(parent=target, provider=cluster.provider, depends_on=[*after, identity]),
    )
