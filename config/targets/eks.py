"""Amazon EKS, with a managed node group for each pool."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import Field, model_validator

from ..aws import costs, eks_nodes
from ..aws.account import Account
from ..aws.eks_pools import EksPool
from ..aws.eks_training import IMAGE_NEEDS
from ..aws.placeholders import placeholder_warnings
from ..aws.quotas import Demand
from ..aws.values import (
    Cidrs,
    OnceEach,
    OneOrMore,
    Policies,
    Principal,
    Tags,
    Zone,
    is_private,
    resource_id,
)
from ..aws.zones import DEFAULT_CIDR, VpcCidr
from ..base import AnyCase, ChartSettings, Int, Model, matching
from ..claims import declared_claims
from ..cluster_settings import ClusterSettings
from ..cost import Cost
from ..nodes import Node
from ..pins.aws import EKS_EXTENDED_SUPPORT
from ..pools import Pool
from ..problems import Problem
from ..stack import Stack

DEFAULT_ZONE_COUNT = 3
# A t3.medium's. The add-ons of a bare cluster take thirteen.
FEWEST_PODS = 17

NODE_MONITOR = "eks-node-monitoring-agent"
AddonName = Literal[
    "vpc-cni",
    "kube-proxy",
    "eks-pod-identity-agent",
    "coredns",
    "aws-ebs-csi-driver",
    "eks-node-monitoring-agent",
]
AddonVersion = Annotated[str, matching(r"v\d+\.\d+\.\d+-eksbuild\.\d+", "Write it like v1.20.4-eksbuild.2.")]
LogType = Literal["api", "audit", "authenticator", "controllerManager", "scheduler"]
ClusterName = Annotated[
    str,
    matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", "Use up to 63 letters, digits, hyphens and underscores."),
]
ServiceAccount = Annotated[
    str,
    matching(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(/[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?)?",
        "Write a namespace and a service account, like ray/default, or a team's name.",
    ),
    matching(
        r"(?!kube-system/(aws-node|ebs-csi-controller-sa|cluster-autoscaler)$).*",
        "gpuyard gives this service account a role already. Remove it.",
    ),
]


class Network(Model):
    cidr: VpcCidr = DEFAULT_CIDR
    """The new VPC's range. It cannot change later."""
    zones: Annotated[tuple[Zone, ...], Field(max_length=6), OneOrMore, OnceEach] = ()
    """The control plane's zones, which cannot change later. Unless given, the three that suit the pools."""
    nat: Annotated[Literal["single", "per-zone", "none"], AnyCase] = "single"
    """NAT gateways for private nodes. With `none`, nodes get public addresses that admit nothing."""
    subnets: Annotated[tuple[Annotated[str, AnyCase, resource_id("subnet")], ...], OneOrMore, OnceEach] = ()
    """Your own subnets, in place of a new VPC. They must reach the internet."""

    @model_validator(mode="after")
    def _one_way(self) -> "Network":
        if self.subnets and self.model_fields_set != {"subnets"}:
            raise ValueError("`cidr`, `zones` and `nat` describe a new VPC. Remove them, or `subnets`.")
        if len(self.subnets or self.zones) == 1:
            raise ValueError("EKS needs subnets in two zones or more. To hold a pool to one, set its `zone`.")
        return self


class Autoscaler(ChartSettings):
    idle_minutes: Annotated[Int, Field(ge=1, le=1440)] = 10
    """How long a node stays after its last job."""


class EksCluster(ClusterSettings):
    pool_model = EksPool
    has_pod_roles = True

    name: ClusterName | None = None
    """The cluster's name, which cannot change later. `<project>-<stack>` unless given."""
    network: Network = Field(default_factory=lambda: Network())
    allowed_cidrs: Cidrs = ()
    """Who may reach the Kubernetes API; anyone unless given. With only private ranges it is not public."""
    admins: Annotated[tuple[Principal, ...], Field(max_length=100), OneOrMore, OnceEach] = ()
    """IAM roles and users that administer the cluster, besides whoever creates it."""
    previewers: Annotated[tuple[Principal, ...], Field(max_length=100), OneOrMore, OnceEach] = ()
    """IAM roles and users that read everything in the cluster, Secrets too, as `pulumi preview` must."""
    pod_roles: dict[ServiceAccount, Policies] = Field(default_factory=dict)
    """IAM policies for pods, by service account (`namespace/name`) or by team. Pods have none otherwise."""
    node_policies: Policies = ()
    """Extra IAM policies for the nodes themselves, such as the one for Session Manager."""
    logs: Annotated[tuple[LogType, ...], OneOrMore, OnceEach] = ()
    """Control plane logs to keep in CloudWatch for 30 days."""
    addon_versions: dict[AddonName, AddonVersion] = Field(default_factory=dict)
    """Versions of EKS's managed add-ons. Unless given, EKS's default for the Kubernetes minor."""
    autoscaler: Autoscaler = Field(default_factory=lambda: Autoscaler())
    """cluster-autoscaler."""
    tags: Tags = Field(default_factory=dict)
    """Tags for the stack's AWS resources, and for its instances, volumes and network interfaces."""

    @property
    def public_cidrs(self) -> list[str]:
        """The public ranges that may reach the API. With none at all, it has no public address."""
        return sorted(cidr for cidr in self.allowed_cidrs or ["0.0.0.0/0"] if not is_private(cidr))

    @property
    def in_extended_support(self) -> bool:
        return EKS_EXTENDED_SUPPORT[self.version] <= date.today()

    def layout(self, stack: Stack) -> Iterator[Pool]:
        for name, settings in stack.pools_as(EksPool).items():
            yield settings.group(name)

    def nodes(self, stack: Stack, pool: Pool) -> list[Node]:
        """Zones that the stack leaves to the account are taken to be the region's first."""
        region = Account.of(stack).region
        zones = self.network.zones or [region + letter for letter in "abcdef"[:DEFAULT_ZONE_COUNT]]
        settings = stack.pools_as(EksPool)[pool.name]
        fixed = settings.has_group_per_zone() and pool.min == pool.max
        return eks_nodes.nodes(pool, settings, region, sorted(zones)[:1] if settings.efa or fixed else zones)

    def addons(self, stack: Stack) -> list[AddonName]:
        """The managed add-ons that the stack needs."""
        repairs = any(pool.auto_repair for pool in stack.pools_as(EksPool).values())
        return [name for name in get_args(AddonName) if repairs or name != NODE_MONITOR]

    def demands(self, stack: Stack) -> Iterator[Demand]:
        """A reservation has used its quota already."""
        for name, pool in stack.pools_as(EksPool).items():
            if not pool.reservation:
                yield Demand(name, pool, pool.size[1], pool.capacity == "spot", pool.size[0])

    def problems(self, stack: Stack) -> Iterator[Problem]:
        account = Account.of(stack)
        yield from account.problems()
        yield from account.token_problems()
        for name, pool in stack.pools_as(EksPool).items():
            yield from pool.problems(name, account.region, self.version)
            if pool.efa and self.network.nat == "none":
                cure = "A node with EFA gets no public address. Remove gpuyard:cluster.network.nat."
                yield Problem(("pools", name, "efa"), cure)
        for key in self.pod_roles:
            if "/" not in key and key not in getattr(stack, "teams", ()):
                cure = "No team has this name. Write a namespace and a service account, like ray/default."
                yield Problem(("cluster", "podRoles", key), cure, uses=("teams",))
        yield from _driver_problems(stack)
        yield from _room_problems(stack)
        if account.region and any(zone[:-1] != account.region for zone in self.network.zones):
            cure = f"Name zones of {account.region}, such as {account.region}a."
            yield Problem(("cluster", "network", "zones"), cure)
        if not self.public_cidrs and not self.network.subnets:
            yield Problem(
                ("cluster", "allowedCidrs"),
                "No private range can reach a new VPC, so `up` could not finish. Add this machine's public "
                "address, or give `network.subnets` that it reaches.",
            )

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.in_extended_support:
            yield (
                f"EKS {self.version} is in extended support, which costs six times as much. "
                "Raise gpuyard:cluster.version, one minor at a time."
            )
        if not self.allowed_cidrs:
            yield (
                "The Kubernetes API answers the whole internet, though only to IAM sign-ins. "
                "Narrow that with gpuyard:cluster.allowedCidrs."
            )
        for name, pool in stack.pools_as(EksPool).items():
            yield from pool.instance_warnings(name)
            yield from pool.efa_warnings(name, pool.size[1])
            on_ray = stack.ray.enabled and (stack.ray.pools is None or name in stack.ray.pools)
            if pool.efa and pool.has_gpu and on_ray and not (stack.ray.gpu_image or stack.ray.image):
                yield f"Ray's image cannot use pool {name}'s EFAs. Set gpuyard:ray.gpuImage. {IMAGE_NEEDS}"
        yield from placeholder_warnings(stack)
        yield from _volume_warnings(stack, len(self.network.zones) or DEFAULT_ZONE_COUNT)

    def cost(self, stack: Stack) -> Cost:
        estimate, pools = costs.Estimate(Account.of(stack).region), stack.pools_as(EksPool)
        estimate.service("EKS control plane", costs.CONTROL_PLANE)
        if self.in_extended_support:
            estimate.service(f"Extended support for {self.version}", costs.EXTENDED_SUPPORT)
        estimate.service("KMS key", costs.KMS_KEY)
        if self.network.subnets:
            estimate.note("Your own subnets' gateways and addresses are not counted.")
        elif self.network.nat == "none":
            least, most = (sum(pool.size[end] for pool in pools.values()) for end in (0, 1))
            estimate.service("Public addresses of nodes", costs.PUBLIC_ADDRESS, least, most)
        else:
            count = 1 if self.network.nat == "single" else len(self.network.zones) or DEFAULT_ZONE_COUNT
            estimate.service(f"NAT gateways: {count}", costs.NAT_GATEWAY, count)
            estimate.service("Public addresses of NAT gateways", costs.PUBLIC_ADDRESS, count)
        for name, pool in pools.items():
            _add_pool(estimate, name, pool)
        # Local storage takes the place of EBS as the default class.
        for claims in () if stack.storage.enabled else declared_claims(stack):
            estimate.volumes(claims)
        return estimate.cost(
            "traffic (NAT bills each GB, and every new node pulls its images), volumes that people add, "
            "what EFS and S3 hold, load balancers, logs"
        )


def _add_pool(estimate: costs.Estimate, name: str, pool: EksPool) -> None:
    least, most = pool.size
    if pool.capacity == "capacity-block":
        estimate.prepaid(f"Pool {name}: a Capacity Block")
        estimate.note("A Capacity Block is paid for in advance, at a price that no list has.")
    elif pool.reservation:
        estimate.instances(name, pool, most, most)
        estimate.note("A reservation is billed while it is idle, so its pool is counted at `max`.")
    else:
        estimate.instances(name, pool, least, most)
    if pool.capacity == "spot":
        estimate.note("Spot nodes are counted at the on-demand price, which is the most that they cost.")
    estimate.disks(name, pool, least, most)


def one_group_warning(pools: list[str]) -> str:
    return (
        "A stopped notebook's volume is in one zone, and an empty pool may wake in another, or not "
        f"at all. Give a `zone` to those of these pools that notebooks use: {', '.join(pools)}."
    )


def _volume_warnings(stack: Stack, zone_count: int) -> Iterator[str]:
    """A volume is in one zone, and the autoscaler cannot ask a group of several zones for that one."""
    pools = stack.pools_as(EksPool)
    spread = [pool for pool in stack.layout if not pools[pool.name].zone]
    gpus = [pool for pool in spread if pool.gpu and not pool.min and not pools[pool.name].efa]
    empty = [pool.name for pool in gpus if not pools[pool.name].has_group_per_zone()]
    if empty and stack.kubeflow.has("notebooks"):
        yield one_group_warning(empty)
    thin = [pool.name for pool in spread if pool.is_open and 0 < pool.min < zone_count]
    keeps_metrics = stack.monitoring.enabled and stack.monitoring.storage_gib
    if thin and (keeps_metrics or stack.kubeflow.has("pipelines") or stack.kubeflow.has("katib")):
        yield (
            "The add-ons keep volumes, and a replaced node may start in a zone where they are not. Give a "
            f"`zone`, or a `min` of {zone_count}, to: {', '.join(thin)}."
        )


def _driver_problems(stack: Stack) -> Iterator[Problem]:
    pools = stack.pools_as(EksPool)
    bare = [pool.name for pool in stack.gpu_pools if pools[pool.name].image.driver == "operator"]
    baked = [pool.name for pool in stack.gpu_pools if pool.name not in bare]
    for name in bare:
        path = ("pools", name, "image", "driver")
        if stack.gpu.stack != "operator":
            cure = "Only GPU Operator can install this. Set gpuyard:gpu.stack to `operator`."
            yield Problem(path, cure, uses=("gpu",))
        elif baked:
            yield Problem(
                path,
                f"GPU Operator installs its driver on every GPU node, and the image of pool `{baked[0]}` has "
                "one. Use images with a driver for all GPU pools, or for none.",
            )


def _room_problems(stack: Stack) -> Iterator[Problem]:
    """Each pod takes one of its node's few addresses, and the autoscaler must start before it can help."""
    room = {pool.name: pool.max_pods or FEWEST_PODS for pool in stack.layout if pool.is_open and pool.min}
    if room and max(room.values()) < FEWEST_PODS:
        name = max(room, key=room.__getitem__)
        cure = f"Such a node holds {room[name]} pods, too few for the add-ons. Use t3.medium or larger."
        yield Problem(("pools", name, "instanceTypes"), cure, uses=("pools",))


SETTINGS = EksCluster
