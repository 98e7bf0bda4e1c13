"""VMs for the EC2 pools of k3s and kubeadm. From there on they are hosts like any other."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import pulumi
import pulumi_aws as aws
import yaml

from ...config import Problem, Stack, StackError
from ...config.aws import ec2
from ...config.aws.account import Account
from ...config.aws.ec2 import Ec2Cluster, Ec2Pool
from ...config.aws.zones import best_zones
from ...config.pins.aws import CANONICAL_ACCOUNTS, UBUNTU_IMAGE
from ...config.pools import POOL_LABEL
from ..checks import Check
from ..cloud import Cloud
from ..cluster import Target
from ..generated import Remembered
from ..hosts.machine import Login, Machine
from . import doctor, region
from .keys import SshKey
from .scope import Scope
from .vpc import ANYWHERE, Vpc

USER = "ubuntu"
SSH_PORT, API_PORT = 22, 6443
SLOW_SECONDS = 180
# A change of any of these would replace or restart a running VM. They count for new VMs only.
FIRST_BOOT_INPUTS = ["ami", "keyName", "subnetId", "userData"]


@dataclass(frozen=True)
class Ec2Facts:
    region: region.Region
    # Each pool's AMI.
    images: Mapping[str, Any]
    # The zone and the VPC of the stack's own subnet, if it has one.
    subnet: tuple[str, Any] | None


@dataclass(frozen=True)
class Vms:
    machines: list[Machine]
    # Stack outputs.
    outputs: dict[str, Any]
    cloud: Cloud


@dataclass(frozen=True)
class _Network:
    vpc_id: pulumi.Input[str]
    # By zone.
    subnets: Mapping[str, pulumi.Input[str]]
    routing: list[pulumi.Resource]


def checks(stack: Stack) -> Iterator[Check]:
    return doctor.account_checks(Account.of(stack), ec2.ec2_pools(stack), ec2.demands(stack))


@region.plain_errors()
def look(target: Target, stack: Stack) -> Ec2Facts:
    settings, pools = cast(Ec2Cluster, stack.cluster), ec2.ec2_pools(stack)
    scope = Scope.of(target, stack, settings.tags)
    found = region.survey(scope, pools)
    region.check_quotas(scope, ec2.demands(stack))
    images = {name: _image(scope, name, pool) for name, pool in pools.items()}
    return Ec2Facts(found, images, _own_subnet(scope, settings.subnet, found) if settings.subnet else None)


def assume(target: Target, stack: Stack) -> Ec2Facts:
    settings, pools = cast(Ec2Cluster, stack.cluster), ec2.ec2_pools(stack)
    found = region.assume(Scope.of(target, stack, settings.tags), pools)
    images = {name: pool.image or pulumi.output.UNKNOWN for name, pool in pools.items()}
    return Ec2Facts(found, images, (min(found.zones), pulumi.output.UNKNOWN) if settings.subnet else None)


def build(target: Target, stack: Stack, facts: Ec2Facts) -> Vms:
    settings, pools = cast(Ec2Cluster, stack.cluster), ec2.ec2_pools(stack)
    scope = Scope.of(target, stack, settings.tags)
    network = _network(scope, settings, facts)
    maker = _Maker(scope, settings, network)
    # One zone that suits the most pools comes first: traffic between zones is billed.
    (home,) = best_zones(network.subnets, facts.region.offered, 1)
    machines = []
    for pool_name, pool in pools.items():
        possible = [pool.zone] if pool.zone else facts.region.offered[pool_name].intersection(network.subnets)
        zones = sorted(possible, key=lambda zone: (zone != home, zone))
        for index in range(pool.vms):
            zone = zones[index % len(zones) if pool.is_server else 0]
            machines.append(maker.machine(pool_name, pool, index + 1, zone, facts.images[pool_name]))
    vms = {
        m.id: {"id": m.vm and m.vm.id, "address": m.address, "hostKey": m.login.host_key} for m in machines
    }
    outputs = {"ec2": {"user": USER, "vms": vms}, "sshKey": maker.key.private}
    return Vms(machines, outputs, scope.cloud(network.vpc_id, network.subnets, maker.group.id))


def _image(scope: Scope, name: str, pool: Ec2Pool) -> Any:
    if pool.image:
        return region.own_ami(scope, name, pool, pool.image).id
    return aws.ec2.get_ami(
        most_recent=True,
        owners=[CANONICAL_ACCOUNTS[scope.account.partition]],
        filters=[{"name": "name", "values": [UBUNTU_IMAGE.format(arch=min(pool.arches))]}],
        opts=scope.invoke_opts,
    ).id


def _own_subnet(scope: Scope, subnet_id: str, found: region.Region) -> tuple[str, str]:
    subnet, path = aws.ec2.get_subnet(id=subnet_id, opts=scope.invoke_opts), ("cluster", "subnet")
    zone = subnet.availability_zone
    if not subnet.map_public_ip_on_launch:
        raise StackError([Problem(path, "VMs in this subnet get no public address. Give a public subnet.")])
    if strays := [name for name, zones in found.offered.items() if zone not in zones]:
        raise StackError(
            [Problem(path, f"{zone} does not offer the type of pool {strays[0]}. Give another subnet.")]
        )
    return zone, subnet.vpc_id


def _network(scope: Scope, settings: Ec2Cluster, facts: Ec2Facts) -> _Network:
    """The stack's own subnet, or one in every zone, so that no change of the pools takes one from a VM."""
    checked = _unchanged(scope, settings)
    if facts.subnet:
        zone, vpc_id = facts.subnet
        return _Network(checked.apply(lambda _: vpc_id), {zone: checked}, [])
    vpc = Vpc(scope, settings.vpc_cidr, facts.region.assumed, checked)
    public = vpc.public(facts.region.zones, give_addresses=True)
    return _Network(vpc.id, public.ids, public.routing)


def _unchanged(scope: Scope, settings: Ec2Cluster) -> pulumi.Output[str]:
    """The stack's subnet or VPC range, once it is known to be the one that the VMs are in."""
    now = settings.subnet or settings.vpc_cidr

    def check(was: str) -> str:
        if was != now:
            key = "subnet" if was.startswith("subnet-") else "vpcCidr"
            raise pulumi.RunError(
                f"gpuyard:cluster.{key}: The VMs are in {was}, and cannot move. "
                "Put it back, or run `pulumi destroy` first."
            )
        return now

    return Remembered(f"{scope.name}-network", now, scope.opts()).value.apply(check)


class _Maker:
    def __init__(self, scope: Scope, settings: Ec2Cluster, network: _Network) -> None:
        self._scope, self._network = scope, network
        self.key = SshKey(f"{scope.name}-login", scope.opts())
        self._key_pair = aws.ec2.KeyPair(
            scope.name,
            key_name_prefix=f"{scope.cluster}-",
            public_key=self.key.public,
            tags=scope.tags(),
            opts=scope.opts(),
        )
        self.group, rules = _security_group(scope, network.vpc_id, settings.allowed_cidrs)
        self._way_in_and_out = [*rules, *network.routing]

    def machine(self, pool_name: str, pool: Ec2Pool, number: int, zone: str, ami: Any) -> Machine:
        scope, vm_id = self._scope, f"{pool_name}-{number}"
        name = f"{scope.name}-{vm_id}"
        host_key = SshKey(f"{name}-host", scope.opts())
        first_boot: Any = pulumi.Output.all(host_key.private, host_key.public).apply(_cloud_config)
        careful = pulumi.ResourceOptions(
            ignore_changes=FIRST_BOOT_INPUTS, additional_secret_outputs=["userData"]
        )
        vm = aws.ec2.Instance(
            name,
            ami=ami,
            instance_type=pool.instance_types[0],
            subnet_id=self._network.subnets[zone],
            vpc_security_group_ids=[self.group.id],
            key_name=self._key_pair.key_name,
            user_data=pulumi.Output.secret(first_boot),
            root_block_device={
                "volume_type": "gp3",
                "volume_size": pool.disk,
                "throughput": pool.throughput,
                "encrypted": True,
                "tags": scope.tags(vm_id),
            },
            # One hop keeps pods away from the user data, which has the host's key.
            metadata_options={
                "http_endpoint": "enabled",
                "http_tokens": "required",
                "http_put_response_hop_limit": 1,
            },
            tags=scope.tags(vm_id) | {POOL_LABEL: pool_name},
            opts=scope.opts(*self._way_in_and_out).merge(careful),
        )
        if not pulumi.runtime.is_dry_run():
            waits: Any = pulumi.Output.all(self._network.subnets[zone], self.group.id)
            waits.apply(lambda _: _warn_if_slow(vm, vm_id, pool.instance_types[0]))
        address = self._stable_address(name, vm_id, vm) if pool.is_server else vm.public_ip
        login = Login(USER, SSH_PORT, private_key=self.key.private, host_key=host_key.public)
        return Machine(vm_id, pool_name, address, login, vm.private_ip, vm, tuple(self._way_in_and_out))

    def _stable_address(self, name: str, vm_id: str, vm: aws.ec2.Instance) -> pulumi.Output[str]:
        """The kubeconfig and the API's certificate name it, so it must outlast a stop and a start."""
        scope = self._scope
        address = aws.ec2.Eip(name, domain="vpc", instance=vm.id, tags=scope.tags(vm_id), opts=scope.opts())
        return cast(pulumi.Output[str], address.public_ip)


async def _warn_if_slow(vm: aws.ec2.Instance, vm_id: str, kind: str) -> None:
    """Say why a VM may be slow to start. With no capacity, the provider retries in silence."""
    message = (
        f"VM {vm_id} has not started in {SLOW_SECONDS // 60} minutes. Most likely its zone has no {kind} to "
        "spare, and the AWS provider will ask again for up to 50 minutes. To stop, press Ctrl-C and give the "
        "pool another `zone` or type. `pulumi config set aws:maxRetries 5` makes it give up sooner."
    )
    timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, pulumi.log.warn, message)
    try:
        await vm.id.future()
    finally:
        timer.cancel()


def _cloud_config(host_key: list[str]) -> str:
    """The VM is given its host key, so that the very first connection can be verified."""
    keys = {"ed25519_private": host_key[0], "ed25519_public": host_key[1]}
    return "#cloud-config\n" + yaml.safe_dump({"ssh_deletekeys": True, "ssh_keys": keys, "ssh_pwauth": False})


def _security_group(
    scope: Scope, vpc_id: pulumi.Input[str], allowed: tuple[str, ...]
) -> tuple[aws.ec2.SecurityGroup, list[pulumi.Resource]]:
    group = aws.ec2.SecurityGroup(
        scope.name,
        name_prefix=scope.name_prefix("nodes"),
        description="gpuyard nodes",
        vpc_id=vpc_id,
        tags=scope.tags("nodes"),
        opts=scope.opts(),
    )
    inbound: dict[str, dict[str, Any]] = {
        "nodes": {"ip_protocol": "-1", "referenced_security_group_id": group.id}
    }
    for cidr in allowed:
        for purpose, port in (("ssh", SSH_PORT), ("api", API_PORT)):
            inbound[f"{purpose}-{cidr}"] = {
                "ip_protocol": "tcp",
                "from_port": port,
                "to_port": port,
                "cidr_ipv4": cidr,
            }
    common = {"security_group_id": group.id, "tags": scope.tags(), "opts": scope.opts()}
    rules = [
        aws.vpc.SecurityGroupIngressRule(f"{scope.name}-{key}", **rule, **common)
        for key, rule in inbound.items()
    ]
    rules.append(aws.vpc.SecurityGroupEgressRule(scope.name, ip_protocol="-1", cidr_ipv4=ANYWHERE, **common))
    return group, rules
