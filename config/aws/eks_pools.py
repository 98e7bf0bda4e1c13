"""A pool on EKS: one managed node group."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from .. import efa
from ..base import AnyCase, Model, Text, matching
from ..pins.aws import NEWER_DRIVER_SINCE, STOCK_DRIVER_BRANCH
from ..pool_settings import ScaledPoolSettings
from ..pools import Pool
from ..problems import Problem
from .eks_nodes import with_kubelet
from .eks_training import TrainingPool
from .values import AmiId, OneOrMore, resource_id

# Until a node with this label shows its GPUs, the autoscaler takes it to be starting, and adds no other.
ACCELERATOR_LABEL = "k8s.amazonaws.com/accelerator"
# The autoscaler may drop a taint that has no value from its picture of an empty group.
TAINT_VALUE = "true"
MAX_KEY_LENGTH, MAX_LABELS, MAX_TAINTS = 63, 40, 40
# EC2 takes 16 KiB of user data, and the rest is needed to join.
MAX_COMMAND_BYTES = 6000

_RESERVED_LABEL = re.compile(
    r"(?!node\.kubernetes\.io/)(.*\.)?(kubernetes\.io|k8s\.io|(eks|k8s)\.amazonaws\.com)/"
)

Commands = Annotated[tuple[Text, ...], OneOrMore]


def _not_al2(family: Any) -> Any:
    if re.match(r"(?i)(al2|amazonlinux2)(?!023)", str(family)):
        raise ValueError("EKS has no Amazon Linux 2 image for this Kubernetes. Use `al2023`.")
    return family


class NodeImage(Model):
    id: AmiId | None = None
    """Your own AMI, built for the cluster's Kubernetes minor. EKS's Amazon Linux 2023 unless given."""
    family: Annotated[Literal["al2023", "ubuntu"], AnyCase, BeforeValidator(_not_al2)] = "al2023"
    """What `id` was built from, which decides how a node joins."""
    release: Annotated[str, matching(r"\d+\.\d+\.\d+-\d{8}", "Write it like 1.36.1-20261201.")] | None = None
    """A release of EKS's own image. Unless given, the newest when the group is made or upgraded."""
    driver: Annotated[Literal["host", "operator"], AnyCase] = "host"
    """Who supplies NVIDIA's driver and container toolkit: the image, or GPU Operator on Ubuntu."""
    boot_commands: Commands = ()
    """Bash commands that each node runs as root before it joins. Anyone who can describe it can read them."""
    post_boot_commands: Commands = ()
    """Commands for after Ubuntu's bootstrap script, which rewrites containerd's configuration."""

    @model_validator(mode="after")
    def _consistent(self) -> "NodeImage":
        if self.id and "family" not in self.model_fields_set:
            raise ValueError("Add `family`, `al2023` or `ubuntu`, so that nodes know how to join.")
        if self.family == "ubuntu" and not self.id:
            raise ValueError("Add `id`: one of Canonical's EKS images, or your own build of one.")
        if self.id and self.release:
            raise ValueError("Give either `id` or `release`.")
        if self.family != "ubuntu" and self.driver == "operator":
            raise ValueError("GPU Operator has no driver for Amazon Linux. Remove `driver`.")
        if self.family != "ubuntu" and self.post_boot_commands:
            raise ValueError("Amazon Linux runs commands only before it joins. Use `bootCommands`.")
        if len("".join([*self.boot_commands, *self.post_boot_commands]).encode()) > MAX_COMMAND_BYTES:
            raise ValueError(
                f"The limit is {MAX_COMMAND_BYTES} bytes of commands. Put a script in the image."
            )
        return self


class EksPool(TrainingPool, ScaledPoolSettings):
    capacity: Annotated[Literal["on-demand", "spot", "capacity-block"], AnyCase] = "on-demand"
    """How nodes are paid for. The autoscaler tries reservations first, then spot, then on-demand."""
    reservation: Annotated[str, AnyCase, resource_id("cr")] | None = None
    """The capacity reservation or Capacity Block to launch into. It needs `zone` and one instance type."""
    image: NodeImage = NodeImage.model_construct()
    """The nodes' machine image, and what they run at boot."""
    group_per_zone: bool | None = None
    """Whether each zone gets a node group with a share of `max`. Unless given, a new GPU pool's zones do."""

    @property
    def update_strategy(self) -> str:
        """EKS's default starts up to six more nodes first, which a quota or a reservation may not allow."""
        return "MINIMAL" if self.has_gpu or self.reservation or self.efa else "DEFAULT"

    def has_group_per_zone(self, *, spans_zones: bool = False) -> bool:
        """Whether to divide the pool. By default, not one that runs as one group, or has a single node."""
        usual = self.has_gpu and self.size[1] > 1 and not spans_zones
        return usual if self.group_per_zone is None else self.group_per_zone

    def group(self, name: str) -> Pool:
        pool = self.resolve(name, self.size)
        labels = dict(pool.labels)
        # The autoscaler waits for a plain nvidia.com/gpu there, which mixed MIG never shows.
        if pool.gpu and not pool.gpu.is_mixed:
            labels[ACCELERATOR_LABEL] = f"nvidia-{pool.gpu.model or 'gpu'}"[:63].rstrip("-_.")
        taints = tuple(
            taint.model_copy(update={"value": taint.value or TAINT_VALUE}) for taint in pool.taints
        )
        extended = efa.node_resources(len(self.efa_cards)) if self.efa_cards else {}
        pool = replace(pool, extended=extended, disk_gib=self.local_gib or pool.disk_gib)
        return with_kubelet(replace(pool, labels=labels, taints=taints), self)

    def problems(self, name: str, region: str, version: str) -> Iterator[Problem]:
        path = ("pools", name)
        if not self.instance_types:
            yield Problem((*path, "instanceTypes"), "Name at least one instance type, such as `[m6i.large]`.")
        yield from self.instance_problems(name, region)
        yield from self._label_problems(name)
        yield from self._capacity_problems(name)
        yield from self.training_problems(name, self.image.family)
        if self.group_per_zone is not None and (self.zone or self.efa):
            yield Problem(
                (*path, "groupPerZone"), "A pool with `zone` or `efa` is in one zone. Remove this key."
            )
        gpu, release = self.group(name).gpu, self.image.release
        too_old = release and release[-8:] < NEWER_DRIVER_SINCE
        if too_old and gpu and gpu.driver_branch(STOCK_DRIVER_BRANCH) > STOCK_DRIVER_BRANCH:
            cure = f"Its driver is too old for these GPUs. Give one of {NEWER_DRIVER_SINCE} or later."
            yield Problem((*path, "image", "release"), cure)
        if self.image.release and not self.image.release.startswith(f"{version}."):
            cure = f"Give a release for Kubernetes {version}, or remove this key."
            yield Problem((*path, "image", "release"), cure, uses=("cluster",))
        if self.image.driver == "operator" and self.has_part_of_a_card:
            cure = "Types with part of a card need the GRID driver in the image. Remove this key."
            yield Problem((*path, "image", "driver"), cure)

    def _label_problems(self, name: str) -> Iterator[Problem]:
        """EKS is stricter than Kubernetes, and a kubelet that is given a reserved label does not start."""
        too_long = f"EKS takes keys of up to {MAX_KEY_LENGTH} characters, prefix included. Shorten it."
        for key, value in self.labels.items():
            path = ("pools", name, "labels", key)
            if _RESERVED_LABEL.match(key):
                yield Problem(path, "A node may not give itself a label with this prefix. Use your own.")
            elif len(key) > MAX_KEY_LENGTH:
                yield Problem(path, too_long)
            elif not value:
                yield Problem(path, 'EKS takes no empty label. Give it a value, such as "true".')
        for index, taint in enumerate(self.taints):
            if len(taint.key) > MAX_KEY_LENGTH:
                yield Problem(("pools", name, "taints", index), too_long)
        for key, count, limit in (
            ("labels", len(self.labels), MAX_LABELS),
            ("taints", len(self.taints), MAX_TAINTS),
        ):
            if count > limit:
                yield Problem(("pools", name, key), f"The limit is {limit}. Remove some.")

    def _capacity_problems(self, name: str) -> Iterator[Problem]:
        path = ("pools", name)
        if not self.reservation:
            if self.capacity == "capacity-block":
                yield Problem((*path, "reservation"), "Give the id of the Capacity Block.")
            return
        if self.capacity == "spot":
            yield Problem(
                (*path, "reservation"), "Spot nodes use no reservation. Remove this, or `capacity`."
            )
        if not self.zone:
            yield Problem((*path, "zone"), "A reservation is for one zone. Name it here.")
        if len(self.instance_types) > 1:
            yield Problem((*path, "instanceTypes"), "A reservation is for one type. Keep that one.")
