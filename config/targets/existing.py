"""A cluster that someone else made, reached through a kubeconfig."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Annotated, Literal

from pydantic import Field

from ..base import AnyCase, LabelKey, Labels, Secret, Text
from ..cluster_settings import ClusterSettings
from ..pool_settings import ScaledPoolSettings
from ..pools import Pool
from ..problems import Problem
from ..stack import Stack

Supplier = Annotated[Literal["host", "operator"], AnyCase]


class ExistingPool(ScaledPoolSettings):
    node_selector: Labels = Field(default_factory=dict)
    """The labels that the pool's nodes already have. `gpuyard.io/pool: <name>` unless given."""


class ExistingCluster(ClusterSettings):
    pool_model = ExistingPool
    makes_nodes = False

    kubeconfig: Secret | None = None
    """A kubeconfig's path, or its text as a secret. `$KUBECONFIG` or `~/.kube/config` unless given."""
    context: Text | None = None
    """The context to use. Unless given, the one that was current at the first `up`."""
    driver: Supplier = "host"
    """Who supplies the NVIDIA driver: the nodes' own image, or GPU Operator."""
    toolkit: Supplier = "host"
    """Who supplies the NVIDIA container toolkit."""
    runtime_class: LabelKey | None = None
    """The RuntimeClass that GPU pods need, where NVIDIA's runtime is not the default. `nvidia` on k3s."""

    def layout(self, stack: Stack) -> Iterator[Pool]:
        for name, settings in stack.pools_as(ExistingPool).items():
            pool = Pool.of(name, settings, settings.size)
            selector = settings.node_selector or pool.selector
            sharing = pool.gpu.sharing_labels if pool.gpu else {}
            yield replace(pool, selector=selector, labels={**settings.labels, **sharing, **selector})

    def problems(self, stack: Stack) -> Iterator[Problem]:
        for key, supplier in (("driver", self.driver), ("toolkit", self.toolkit)):
            if supplier == "operator" and stack.gpu.stack != "operator":
                cure = "Only GPU Operator can install this. Set gpuyard:gpu.stack to `operator`."
                yield Problem(("cluster", key), cure, uses=("gpu",))
        if self.driver == "operator" and self.toolkit == "host":
            cure = "A toolkit on the host cannot find GPU Operator's driver. Set this to `operator` too."
            yield Problem(("cluster", "toolkit"), cure)
        for first, second in combinations(stack.layout, 2):
            narrow, wide = sorted((first, second), key=lambda pool: -len(pool.selector))
            if wide.selector.items() <= narrow.selector.items():
                yield Problem(
                    ("pools", wide.name, "nodeSelector"),
                    f"It also matches every node of pool `{narrow.name}`. Add a label that tells them apart.",
                )

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from super().warnings(stack)
        for pool in stack.layout:
            if pool.gpu and pool.gpu.sharing_labels and pool.max > pool.min:
                labels = ", ".join(f"{key}={value}" for key, value in pool.gpu.sharing_labels.items())
                yield (
                    f"Nodes that join pool {pool.name} later share their GPUs only after the next `up`, "
                    f"unless their node group gives them {labels}."
                )


SETTINGS = ExistingCluster
