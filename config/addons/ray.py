"""`gpuyard:ray`: the KubeRay operator and one RayCluster."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ..base import ChartSettings, Image, Int, Model, Name, Number, Text, Version, matching
from ..pins import images
from ..problems import Problem, did_you_mean

if TYPE_CHECKING:
    from ..stack import Stack

TOKEN_AUTH_SINCE = (2, 52)

EnvName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "Use letters, digits and underscores.")]
NamespaceName = Annotated[
    Text, matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "Use lower-case letters, digits and hyphens.")
]


class RayHead(Model):
    cpus: Annotated[Number, Field(ge=0.1, le=256)] = 0.5
    """CPUs reserved for the head. It runs no tasks."""
    memory_gib: Annotated[Number, Field(ge=1, le=1024)] = 4
    """The head's memory limit. Half of it is reserved."""


class RaySettings(ChartSettings):
    enabled: bool = False
    """Whether to install KubeRay and a RayCluster."""
    ray_version: Version = images.RAY_VERSION
    """Ray's version. With your own `image`, the version that it holds."""
    image: Image | None = None
    """Your own image, for the head and every worker."""
    gpu_image: Image | None = None
    """Another image for the workers of GPU pools. It must hold the same Ray and Python."""
    image_pull_secrets: tuple[Text, ...] = ()
    """Names of pull secrets in the `ray` namespace."""
    env: dict[EnvName, Text] = Field(default_factory=dict)
    """Environment variables of the head and workers. They are kept in a Secret, so they may be secrets."""
    pools: tuple[Name, ...] | None = None
    """The pools that get a worker group. All of them unless given."""
    allow_namespaces: tuple[NamespaceName, ...] = ()
    """Namespaces whose pods may reach Ray, besides `ray` and those of Kubeflow's users."""
    head: RayHead = Field(default_factory=lambda: RayHead())
    idle_seconds: Annotated[Int, Field(ge=1, le=604800)] = 60
    """How long an idle worker stays."""
    wait: bool = True
    """Whether `up` waits until the head is ready."""

    def problems(self, stack: Stack) -> Iterator[Problem]:
        if not self.enabled:
            return
        if tuple(map(int, re.findall(r"\d+", self.ray_version)[:2])) < TOKEN_AUTH_SINCE:
            yield Problem(("ray", "rayVersion"), "Token sign-in needs Ray 2.52.0 or later. Raise it.")
        for index, name in enumerate(self.pools or ()):
            if name not in stack.pools:
                hint = did_you_mean(name, list(stack.pools))
                yield Problem(("ray", "pools", index), f"No such pool. {hint}", uses=("pools",))
        homes = [pool for pool in stack.layout if pool.is_open]
        if homes and all(pool.memory_gib and pool.memory_gib < self.head.memory_gib for pool in homes):
            cure = "No untainted node has this much memory. Lower it, or add a pool of larger nodes."
            yield Problem(("ray", "head", "memoryGiB"), cure, uses=("pools",))
        if homes and all(pool.cpus and pool.cpus <= self.head.cpus + 0.5 for pool in homes):
            cure = "No untainted node has room for the head. Lower this, or add a pool of larger nodes."
            yield Problem(("ray", "head", "cpus"), cure, uses=("pools",))

    def warnings(self, stack: Stack) -> Iterator[str]:
        if not self.enabled:
            if self.model_fields_set and "enabled" not in self.model_fields_set:
                yield "gpuyard:ray has settings but is off. Add `enabled: true` to install it."
            return
        if self.gpu_image is None and any(pool.gpu and pool.gpu.is_jetson for pool in stack.layout):
            yield "Ray's CUDA image does not run on Jetson. Leave those pools out of gpuyard:ray.pools."
