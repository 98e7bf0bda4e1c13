"""cluster-autoscaler, and what it must be told about a group that has no node to look at."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping

import pulumi

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.base import ChartSettings
from ....config.demand import Demand
from ....config.nodes import Node
from ....config.pins.aws import AUTOSCALER_IMAGE, AUTOSCALER_TAGS
from ....config.pins.charts import CLUSTER_AUTOSCALER
from ....config.pools import GPU_RESOURCE, Pool
from ....config.targets.eks import EksCluster
from ...addon import Addon, Site
from ...artifacts import Artifact, ContainerImage
from ...changes.diff import RELEASE
from ...changes.hazards import Hazards
from ...cloud import Cloud, Statement, allow
from ...footprint import Footprint, Pods
from ...helm.releases import Values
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


def _ranks(stack: Stack) -> dict[str, int]:
    """Each pool's priority. The highest that can take a pod is woken."""
    pools, ranks = stack.pools_as(EksPool), {}
    for pool in stack.layout:
        settings = pools[pool.name]
        rank = 30 if settings.reservation else 20 if settings.capacity == "spot" else 10
        # An untainted GPU pool would otherwise be woken for pods that need no GPU.
        ranks[pool.name] = rank // 5 if pool.gpu and pool.is_open else rank
    return ranks


def priorities(stack: Stack) -> dict[str, list[str]]:
    """Patterns for the names of Auto Scaling groups, by priority."""
    ranked = {"1": [".*"]}
    for name, rank in _ranks(stack).items():
        ranked.setdefault(str(rank), []).append(f"^eks-{name}{GROUP_SEPARATOR}")
    return ranked


def backoff_minutes(stack: Stack, groups: Mapping[str, int], provision_minutes: int) -> int:
    """How long a group that failed is passed over: until all others ahead of the last resort can have failed.

    `groups` has the number of each pool's groups.
    """
    ranks, ahead = _ranks(stack), 0
    for rivals in (stack.gpu_pools, [pool for pool in stack.layout if not pool.gpu]):
        last = min((ranks[pool.name] for pool in rivals), default=0)
        ahead = max(ahead, sum(groups.get(pool.name, 1) for pool in rivals if ranks[pool.name] > last))
    return max((ahead - 1) * (provision_minutes + 1) + 4, 20)


def autoscaler_values(
    stack: Stack, cluster: str, region: str, groups: Mapping[str, int] | None = None
) -> Values:
    settings = stack.cluster_as(EksCluster)
    idle = f"{settings.autoscaler.idle_minutes}m"
    builds_drivers = any(pool.image.driver == "operator" for pool in stack.pools_as(EksPool).values())
    provision = 30 if builds_drivers else 15
    backoff = backoff_minutes(stack, groups or {}, provision)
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
            "initial-node-group-backoff-duration": f"{backoff}m",
            # Either of these would cut a longer back-off short.
            "max-node-group-backoff-duration": f"{max(backoff, 30)}m",
            "node-group-backoff-reset-timeout": f"{max(2 * backoff, 180)}m",
            "max-node-provision-time": f"{provision}m",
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


class Autoscaler(Addon):
    key = "autoscaler"
    chart = CLUSTER_AUTOSCALER
    hazards = Hazards(stateless=(RELEASE,))
    _has_urn = False

    @classmethod
    def settings_in(cls, stack: Stack) -> ChartSettings:
        return stack.cluster_as(EksCluster).autoscaler

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        given = cls.settings_in(stack).values.get("image")
        parts = {"repository": AUTOSCALER_IMAGE, "tag": AUTOSCALER_TAGS[stack.cluster.version]}
        yield ContainerImage(
            "{repository}:{tag}".format_map(parts | (given if isinstance(given, dict) else {}))
        )

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(pods=[Pods(NAME, Demand(1, 100, 300), stand_in_namespace=NAMESPACE)])

    def __init__(self, site: Site, groups: Mapping[str, int]) -> None:
        """`groups` has the number of each pool's node groups."""
        self._groups = groups
        super().__init__(site)

    def build(self) -> list[pulumi.Resource | None]:
        cloud = self.cluster.cloud
        assert cloud and cloud.iam
        role = cloud.iam.pod_role(
            self.key, f"{NAMESPACE}/{NAME}", self.site.parent, statements=statements(cloud)
        )
        values = autoscaler_values(self.stack, cloud.cluster_name, cloud.region, self._groups)
        return [self.release(namespace=NAMESPACE, values=values, after=[role], name=NAME)]
