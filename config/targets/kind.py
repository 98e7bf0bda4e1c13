"""kind on one machine, this or another: each node is a container, and each worker gets its own cards."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle, islice
from typing import Annotated

from pydantic import Field, model_validator

from ..base import Image, Int, Model, Name
from ..cluster_settings import ClusterSettings
from ..hosts.access import Addressed, SshSettings
from ..hosts.values import Address, Ip, Port, Url, is_private
from ..pins import hosts as host_pins
from ..pins import kind as pins
from ..pool_settings import PoolSettings
from ..pools import Pool
from ..problems import Problem
from ..stack import Stack

CONTROL_PLANE = "control-plane"
MAX_WORKERS = 32


class KindPool(PoolSettings):
    count: Annotated[Int, Field(ge=1, le=MAX_WORKERS)] = 1
    """How many workers."""
    cards: Annotated[tuple[Annotated[Int, Field(ge=0, le=63)], ...], Field(min_length=1)] | None = None
    """The cards to deal out to its workers, by their numbers in `nvidia-smi`. The next free unless given."""
    share_cards: bool = False
    """Whether its workers may have the same cards. Each then advertises them as its own."""

    @model_validator(mode="after")
    def _enough_cards(self) -> "KindPool":
        if self.gpu is None and (self.cards or self.share_cards):
            raise ValueError("Only a GPU pool has cards. Add `gpu: {count: 1}`.")
        if self.cards is None:
            return self
        if len(set(self.cards)) < len(self.cards):
            raise ValueError("`cards` names a card twice. Name it once, and set `shareCards: true`.")
        if len(self.cards) < self.cards_each:
            raise ValueError(f"Each worker needs {self.cards_each} cards. Add to `cards`.")
        if len(self.cards) < self.cards_needed:
            raise ValueError(
                f"Its workers need {self.cards_needed} cards. Add to `cards`, or set `shareCards: true`."
            )
        return self

    @property
    def cards_each(self) -> int:
        return (self.gpu.count or 1) if self.gpu else 0

    @property
    def cards_needed(self) -> int:
        return self.cards_each * (1 if self.share_cards else self.count)


@dataclass(frozen=True)
class Worker:
    pool: str
    cards: tuple[int, ...]


def workers(stack: Stack) -> list[Worker]:
    """Every worker with its cards, in the order of the pools' names."""
    pools = stack.pools_as(KindPool)
    named = {card for pool in pools.values() for card in pool.cards or ()}
    free = (card for card in count() if card not in named)
    found = []
    for name, pool in pools.items():
        deck = cycle(pool.cards or tuple(islice(free, pool.cards_needed)))
        found += [Worker(name, tuple(sorted(islice(deck, pool.cards_each)))) for _ in range(pool.count)]
    return found


class KindDownloads(Model):
    """A mirror has the same layout below its address as the original."""

    toolkit: Url = host_pins.TOOLKIT_URL
    """NVIDIA's container toolkit repository, for the GPU workers."""
    kind: Url = pins.KIND_URL
    """kind's releases, for a `host` that has no kind."""


class KindCluster(ClusterSettings):
    pool_model = KindPool

    name: Name | None = None
    """The kind cluster's name. `gpuyard-main` unless given. A change recreates the cluster."""
    host: Addressed | None = None
    """The machine to reach over SSH. This one unless given. A new address recreates the cluster."""
    ssh: SshSettings = Field(default_factory=lambda: SshSettings())
    """How to log in to `host`."""
    configure_host: bool = False
    """Whether `up` may change the machine's Docker, toolkit and inotify settings, and restart Docker."""
    node_image: Image | None = None
    """A node image of the same minor, in place of the pinned one. A change recreates the cluster."""
    listen_address: Ip | None = None
    """Where the API listens: loopback, or the address that SSH came in at. A change recreates the cluster."""
    api_port: Port | None = None
    """The API's port: any free one, or 6443 on a `host`. A change recreates the cluster."""
    api_address: Address | None = None
    """Where this machine reaches the API, such as the near end of a tunnel. `host` unless given."""
    downloads: KindDownloads = Field(default_factory=lambda: KindDownloads())

    def layout(self, stack: Stack) -> Iterator[Pool]:
        given = stack.pools_as(KindPool)
        pools = [
            Pool.of(name, settings, (settings.count, settings.count)) for name, settings in given.items()
        ]
        yield from pools
        # DNS and the operators must run somewhere.
        if CONTROL_PLANE not in given and not any(pool.is_open for pool in pools):
            yield Pool.of(CONTROL_PLANE, PoolSettings(), (1, 1))

    def problems(self, stack: Stack) -> Iterator[Problem]:
        yield from self._own_problems()
        pools = stack.pools_as(KindPool)
        if CONTROL_PLANE in pools:
            yield Problem(("pools", CONTROL_PLANE), "kind makes the control plane itself. Rename this pool.")
        if sum(pool.count for pool in pools.values()) > MAX_WORKERS:
            yield Problem(("pools",), f"The limit is {MAX_WORKERS} workers on one machine. Lower `count`.")
        for name, pool in pools.items():
            if pool.gpu and pool.gpu.mig:
                cure = "A kind node cannot cut up the machine's cards. Share them with `timeSlicing`."
                yield Problem(("pools", name, "gpu", "mig"), cure)
        for card, holders in _holders(stack).items():
            for name in dict.fromkeys(holders):
                if len(holders) > 1 and not pools[name].share_cards:
                    other = next(holder for holder in holders if holder != name)
                    cure = f"Pool `{other}` has card {card} too. Choose another, or set `shareCards: true`."
                    yield Problem(("pools", name, "cards"), cure)

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from super().warnings(stack)
        for card, holders in _holders(stack).items():
            if len(holders) > 1:
                yield f"{len(holders)} workers advertise card {card}. Their pods share its memory and time."
        if self.host and self.listen_address is None and not is_private(self.host.address):
            yield (
                f"The Kubernetes API will listen at {self.host.address}, and Docker's ports get past ufw. "
                "If the internet reaches that address, set gpuyard:cluster.listenAddress."
            )

    def _own_problems(self) -> Iterator[Problem]:
        if self.host is None and "ssh" in self.model_fields_set:
            yield Problem(("cluster", "host"), "`ssh` is for another machine. Give its address here.")
        if self.host and self.api_address is None and (self.listen_address or "").startswith("127."):
            cure = "The API is on the host's loopback. Open a tunnel to it, and give its near end here."
            yield Problem(("cluster", "apiAddress"), cure)
        tagged = re.search(r":v(\d+\.\d+)\.", self.node_image or "")
        if tagged and tagged[1] != self.version:
            cure = f'This image is Kubernetes {tagged[1]}. Set gpuyard:cluster.version to "{tagged[1]}".'
            yield Problem(("cluster", "nodeImage"), cure)


def _holders(stack: Stack) -> dict[int, list[str]]:
    """For each card, the pool of each worker that has it."""
    holders = defaultdict(list)
    for worker in workers(stack):
        for card in worker.cards:
            holders[card].append(worker.pool)
    return holders


SETTINGS = KindCluster
