"""The records that a host's resources are made from: its cluster, its distribution and its control plane."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pulumi

from ...config import Stack
from ...config.hosts.cluster import HostCluster, HostPool
from .access import Access
from .roster import ClusterId


class ClusterContext:
    """What every resource of one cluster shares."""

    def __init__(self, name: str, stack: Stack, parent: pulumi.Resource) -> None:
        self.name, self.stack, self._parent = name, stack, parent
        self.settings = stack.cluster_as(HostCluster)
        self.wireguard = self.settings.uses_wireguard(stack)
        self.pools = {pool.name: pool for pool in stack.layout}
        self.roles = {name: pool.role for name, pool in stack.pools_as(HostPool).items()}
        self.identity = ClusterId(name, self.opts())

    def opts(self, *after: Any, in_cluster: bool = False) -> pulumi.ResourceOptions:
        """Options that wait for resources, and for outputs that list some.

        What is `in_cluster` needs no deleting, or draining, when the whole cluster goes.
        """
        waits = [item for item in after if not isinstance(item, pulumi.Output)]
        depends_on: Any = waits
        if late := [item for item in after if isinstance(item, pulumi.Output)]:
            depends_on = pulumi.Output.all(*late).apply(
                lambda lists: [*waits, *(r for rs in lists for r in rs or ())]
            )
        deleted_with = self.identity if in_cluster else None
        return pulumi.ResourceOptions(parent=self._parent, depends_on=depends_on, deleted_with=deleted_with)


@dataclass(frozen=True)
class ControlPlane:
    """The servers, as the other nodes need them."""

    # The host that others join through, and what its probe found.
    lead: pulumi.Output[str]
    lead_facts: pulumi.Output[dict[str, str]]
    access: pulumi.Output[Access]
    kubeconfig: pulumi.Output[str]
    # Each server's, by host.
    addresses: Mapping[str, pulumi.Input[str]]


@dataclass(frozen=True)
class NodeSetup:
    """What a distribution gives the scripts of one kind of node."""

    # Starts the names of its files in `shell/`.
    scripts: str
    # A change in these restarts the node.
    running: dict[str, object]
    # So does one in these, which may hold secrets.
    confidential: dict[str, str]
    # The secret values with which the node joins. The lead gets no control plane, since it starts that.
    join: Callable[[ControlPlane | None, pulumi.Output[str]], pulumi.Input[dict[str, str]]]
    # Whether `join` is given a short-lived token of the node's own.
    needs_token: bool = False
    # The file in `shell/` with a download that `prepare` starts and `install` sees through, if there is one.
    fetch: str | None = None
    # Where the host downloads from.
    sources: dict[str, object] = field(default_factory=dict)
    # The names among `running` and `confidential` that `prepare` reads. `install` gets the others.
    for_prepare: tuple[str, ...] = ()

    def share(self, values: Mapping[str, object], *, prepare: bool) -> dict[str, object]:
        """Those of the values that go to `prepare`, or else to `install`."""
        return {name: value for name, value in values.items() if (name in self.for_prepare) == prepare}
