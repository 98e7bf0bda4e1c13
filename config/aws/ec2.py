"""Pools of k3s and kubeadm whose hosts the stack makes itself, on EC2."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ..base import AnyCase, Int, Model
from ..cost import Cost
from ..problems import Problem
from . import costs
from .account import Account
from .instances import InstancePool
from .placeholders import placeholder_warnings
from .quotas import Demand
from .values import AmiId, Cidrs, Tags, is_private, resource_id
from .zones import DEFAULT_CIDR, VpcCidr

if TYPE_CHECKING:
    from ..stack import Stack

MAX_VMS = 500
# Each range takes two of a security group's sixty rules.
MAX_RANGES = 25


class Ec2Pool(InstancePool):
    count: Annotated[Int, Field(ge=0, le=MAX_VMS)] | None = None
    """How many VMs of `instanceTypes` to make. One unless given. Lowering it removes the last ones."""
    image: AmiId | None = None
    """An Ubuntu AMI for new VMs. Canonical's newest Ubuntu 24.04 unless given."""

    @property
    def vms(self) -> int:
        return (1 if self.count is None else self.count) if self.instance_types else 0

    @property
    def is_server(self) -> bool:
        raise NotImplementedError


class Ec2Cluster(Model):
    allowed_cidrs: Cidrs = ()
    """With EC2 pools, the ranges that may reach SSH and the Kubernetes API. `up` must run from one."""
    vpc_cidr: VpcCidr = DEFAULT_CIDR
    """The range of the VPC that is made for EC2 pools. It cannot change later."""
    subnet: Annotated[str, AnyCase, resource_id("subnet")] | None = None
    """A public subnet of your own for EC2 pools, in place of a new VPC. It cannot change later."""
    tags: Tags = Field(default_factory=dict)
    """Tags for the AWS resources of EC2 pools."""


_POOL_KEYS = ("count", "image", "disk_gib", "disk_throughput", "zone", "arch")


def ec2_pools(stack: Stack) -> dict[str, Ec2Pool]:
    return {name: pool for name, pool in stack.pools_as(Ec2Pool).items() if pool.instance_types}


def demands(stack: Stack) -> Iterator[Demand]:
    return (
        Demand(name, pool, pool.vms, least=pool.vms) for name, pool in ec2_pools(stack).items() if pool.vms
    )


def problems(settings: Ec2Cluster, stack: Stack, taken: Iterable[str]) -> Iterator[Problem]:
    """What is wrong with the EC2 settings. `taken` are the cluster's own ranges, for pods and Services."""
    pools, account = ec2_pools(stack), Account.of(stack)
    for name, pool in stack.pools_as(Ec2Pool).items():
        if name in pools:
            yield from _pool_problems(name, pool, settings, account.region)
        elif given := [key for key in _POOL_KEYS if key in pool.model_fields_set]:
            cure = "This is for VMs that the stack makes. Add `instanceTypes`, or remove it."
            yield Problem(("pools", name, str(Ec2Pool.model_fields[given[0]].alias)), cure)
        elif pools:
            cure = "Listed hosts cannot reach the VMs' network. Give every pool `instanceTypes`, or none."
            yield Problem(("pools", name), cure)
    if pools:
        yield from account.problems()
        yield from _network_problems(settings, taken)
        if sum(pool.vms for pool in pools.values()) > MAX_VMS:
            yield Problem(("pools",), f"The limit is {MAX_VMS} VMs. Lower `count`.")
        return
    for key in sorted(settings.model_fields_set & Ec2Cluster.model_fields.keys()):
        cure = "This applies only to pools with `instanceTypes`. Remove it."
        yield Problem(("cluster", str(Ec2Cluster.model_fields[key].alias)), cure, uses=("pools",))


def _pool_problems(name: str, pool: Ec2Pool, settings: Ec2Cluster, region: str) -> Iterator[Problem]:
    path = ("pools", name)
    yield from pool.instance_problems(name, region)
    if getattr(pool, "hosts", None):
        yield Problem((*path, "hosts"), "Give either `hosts` or `instanceTypes`.")
    if len(pool.instance_types) > 1:
        yield Problem((*path, "instanceTypes"), "A VM has one type. Give each type a pool of its own.")
    if pool.has_part_of_a_card and not pool.image:
        yield Problem(
            (*path, "image"), "A type with part of a card needs an image with NVIDIA's GRID driver."
        )
    if pool.zone and settings.subnet:
        yield Problem((*path, "zone"), "gpuyard:cluster.subnet decides the zone. Remove this key.")


def _network_problems(settings: Ec2Cluster, taken: Iterable[str]) -> Iterator[Problem]:
    path = ("cluster", "allowedCidrs")
    if all(map(is_private, settings.allowed_cidrs)):
        yield Problem(
            path, "Nothing may reach the VMs. Add this machine's public address, like 203.0.113.7/32."
        )
    if len(settings.allowed_cidrs) > MAX_RANGES:
        yield Problem(path, f"The limit is {MAX_RANGES} ranges. Join some into wider ones.")
    if settings.subnet and "vpc_cidr" in settings.model_fields_set:
        yield Problem(("cluster", "vpcCidr"), "Give either `vpcCidr` or `subnet`.")
    for cidr in [] if settings.subnet else taken:
        if IPv4Network(cidr).overlaps(IPv4Network(settings.vpc_cidr)):
            yield Problem(
                ("cluster", "vpcCidr"), f"It overlaps the cluster's own {cidr}. Choose another range."
            )


def warnings(settings: Ec2Cluster, stack: Stack) -> Iterator[str]:
    if "0.0.0.0/0" in settings.allowed_cidrs:
        yield "SSH and the Kubernetes API answer the whole internet. Narrow gpuyard:cluster.allowedCidrs."
    for name, pool in ec2_pools(stack).items():
        yield from pool.instance_warnings(name)
    if ec2_pools(stack):
        yield from placeholder_warnings(stack)


def cost(stack: Stack) -> Cost:
    if not (pools := ec2_pools(stack)):
        return Cost()
    estimate = costs.Estimate(Account.of(stack).region)
    for name, pool in pools.items():
        estimate.instances(name, pool, pool.vms, pool.vms)
        estimate.disks(name, pool, pool.vms, pool.vms)
    estimate.service(
        "Public addresses of VMs", costs.PUBLIC_ADDRESS, sum(pool.vms for pool in pools.values())
    )
    estimate.note("These VMs do not scale down: they cost the same idle as busy.")
    return estimate.cost("traffic, any charge for your own image")
