"""A real control plane on this machine, with simulated nodes."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from ..base import Number
from ..cluster_settings import ClusterSettings
from ..pool_settings import ScaledPoolSettings
from ..pools import Pool
from ..problems import Problem
from ..stack import Stack

MAX_NODES = 1000


class SandboxCluster(ClusterSettings):
    pool_model = ScaledPoolSettings
    simulated = True

    pod_start_seconds: Annotated[Number, Field(ge=0, le=600)] = 0
    """How long a simulated pod takes to become ready."""

    def layout(self, stack: Stack) -> Iterator[Pool]:
        for name, settings in stack.pools_as(ScaledPoolSettings).items():
            yield Pool.of(name, settings, settings.size)

    def problems(self, stack: Stack) -> Iterator[Problem]:
        if sum(pool.min for pool in stack.layout) > MAX_NODES:
            yield Problem(("pools",), f"A sandbox starts at most {MAX_NODES} nodes. Lower `count` or `min`.")


SETTINGS = SandboxCluster
