"""What a region offers this account."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from ...config import Problem, StackError
from ...config.aws.instances import InstancePool
from ...config.aws.quotas import Demand, needs
from ...config.problems import Failure
from .scope import Scope


@dataclass(frozen=True)
class Region:
    # Each zone's id, by its name in this account.
    zones: Mapping[str, str]
    # By pool, the zones that have all of its instance types.
    offered: Mapping[str, frozenset[str]]
    # The zones that an offline plan has made up. `up` may choose others.
    assumed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Ami:
    id: str
    root_device: str


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a look-up that AWS refuses into a `Failure`: it is no fault of the program."""
    try:
        yield
    except Exception as error:
        if not str(error).startswith("invoke of "):
            raise
        cure = "Check the stack's ids and its `aws:` keys. `gpuyard doctor` tries the credentials."
        raise Failure(f"AWS could not be asked, and nothing was changed: {error}\n{cure}") from None


def assume(scope: Scope, pools: Mapping[str, InstancePool], named: Iterable[str] = ()) -> Region:
    """A region of three zones and those that the stack names, each with every instance type."""
    given = {*named, *(pool.zone for pool in pools.values() if pool.zone)}
    zones = frozenset(f"{scope.account.region}{letter}" for letter in "abc") | given
    return Region(dict.fromkeys(sorted(zones), ""), dict.fromkeys(pools, zones), zones - given)


def survey(scope: Scope, pools: Mapping[str, InstancePool]) -> Region:
    region = scope.account.region
    if (actual := aws.get_region(opts=scope.invoke_opts).region) != region:
        raise StackError([Problem(("aws:region",), f"The AWS provider is in {actual}. Make the two agree.")])
    # Local Zones and Wavelength Zones are the ones that need opting in to.
    found = aws.get_availability_zones(
        filters=[{"name": "opt-in-status", "values": ["opt-in-not-required"]}], opts=scope.invoke_opts
    )
    zones = dict(sorted(zip(found.names, found.zone_ids, strict=True)))
    by_type = _offerings(scope, {kind for pool in pools.values() for kind in pool.instance_types})
    offered = {
        name: frozenset(zones).intersection(*(by_type[kind] for kind in pool.instance_types))
        for name, pool in pools.items()
    }
    faults = [
        fault for name, pool in pools.items() if (fault := _not_offered(name, pool, offered[name], region))
    ]
    if faults:
        raise StackError(faults)
    return Region(zones, offered)


def _offerings(scope: Scope, types: set[str]) -> dict[str, set[str]]:
    found = aws.ec2.get_instance_type_offerings(
        filters=[{"name": "instance-type", "values": sorted(types)}],
        location_type="availability-zone",
        opts=scope.invoke_opts,
    )
    zones: dict[str, set[str]] = {kind: set() for kind in types}
    for kind, zone in zip(found.instance_types or (), found.locations or (), strict=True):
        zones[kind].add(zone)
    return zones


def _not_offered(name: str, pool: InstancePool, zones: frozenset[str], region: str) -> Problem | None:
    types = " and ".join(pool.instance_types)
    if not zones:
        cure = f"No zone of {region} offers {types}. Choose another type, or another region."
        return Problem(("pools", name, "instanceTypes"), cure)
    if pool.zone and pool.zone not in zones:
        cure = f"{pool.zone} does not offer {types}. Use one of: {', '.join(sorted(zones))}."
        return Problem(("pools", name, "zone"), cure)
    return None


def own_ami(scope: Scope, name: str, pool: InstancePool, ami_id: str) -> Ami:
    """A pool's own image. Under any other device name than its own, the root disk would stay small."""
    path, filters = ("pools", name, "image"), [{"name": "image-id", "values": [ami_id]}]
    try:
        image = aws.ec2.get_ami(filters=filters, include_deprecated=True, opts=scope.invoke_opts)
    except Exception as error:
        cure = (
            f"An AMI belongs to one region: copy it to {scope.account.region}, or share it with this account."
        )
        raise StackError([Problem(path, f"{ami_id} cannot be read. {cure} ({error})")]) from None
    arch = {"x86_64": "amd64"}.get(image.architecture, image.architecture)
    if {arch} != pool.arches:
        cure = f"{ami_id} is for {arch}, and the pool's types are {min(pool.arches)}. Change one of them."
        raise StackError([Problem(path, cure)])
    root = next(disk for disk in image.block_device_mappings if disk.device_name == image.root_device_name)
    if (size := int(root.ebs["volume_size"])) > pool.disk:
        cure = f"The disk of {ami_id} is {size} GiB. Give at least that."
        raise StackError([Problem(("pools", name, "diskGiB"), cure)])
    return Ami(ami_id, image.root_device_name)


def check_quotas(scope: Scope, demands: Iterable[Demand]) -> None:
    """Refuse a quota below the pools' `min`. Warn of one below their peak, which `up` would not show."""
    for need in needs(demands):
        try:
            quota = aws.servicequotas.get_service_quota(
                service_code="ec2", quota_code=need.code, opts=scope.invoke_opts
            ).value
        # The SDK raises nothing narrower.
        except Exception:
            pulumi.log.info(f"Quota {need.code} could not be read, so it was not checked.")
            continue
        if refusal := need.refusal(quota, scope.account.region):
            raise Failure(f"{refusal}\nNothing was changed.")
        if shortfall := need.shortfall(quota, scope.account.region):
            pulumi.log.warn(shortfall)
