"""What is asked of a host before anything changes, and what it answers."""

import time
from dataclasses import dataclass

from ...config import Stack
from ...config.cards import CARDS
from ...config.hosts.cluster import HostCluster, HostPool
from ...config.pins.hosts import CONTAINERD_SERIES
from ...config.pools import Pool
from ...config.versions import upgrade_refusal
from .machine import Machine
from .scripts import packed, script

DEADLINE_SECONDS = 300
# The facts that a node's settings are made from.
NODE_FACTS = ("NODE_NAME", "NODE_IP", "NODE_INTERFACE", "PUBLIC_IP")


def probe_script() -> str:
    return packed(script("common", "cards", "data", "probe"))


def host_values(machine: Machine, pool: Pool, stack: Stack) -> dict[str, object]:
    """What every script knows of its host. The pool's name is left out, so that a move reruns nothing."""
    settings, pool_settings = stack.cluster_as(HostCluster), stack.pools[pool.name]
    assert isinstance(pool_settings, HostPool)
    is_server = pool_settings.role == "server"
    return {
        "HOST": machine.id,
        "HOST_ID": machine.id,
        "ROLE": pool_settings.role,
        "RELEASE": settings.exact_release,
        "GPUS": pool.gpu.count if pool.gpu else 0,
        "JETSON": bool(pool.gpu and pool.gpu.is_jetson),
        "EXCLUDED_GPUS": " ".join(machine.excluded_gpus),
        "RESTORE_FROM": is_server and settings.restore_from,
    }


def probe_values(machine: Machine, pool: Pool, stack: Stack, wireguard: bool) -> dict[str, object]:
    settings = stack.cluster_as(HostCluster)
    own: dict[str, object] = {
        "DEADLINE": DEADLINE_SECONDS,
        "DISTRIBUTION": settings.target,
        "ADDRESS": machine.address,
        "PRIVATE_ADDRESS": machine.private_address,
        "NODE_NAME": machine.node_name,
        "WIREGUARD": wireguard,
        "POD_CIDR": settings.pod_cidr,
        "SERVICE_CIDR": settings.service_cidr,
        "LOSES_VXLAN": settings.loses_vxlan and not wireguard,
        "CONTAINERD_SERIES": CONTAINERD_SERIES,
        "HAS_LOGINS": any(registry.username for registry in settings.registries.values()),
    }
    return host_values(machine, pool, stack) | driver_values(pool, settings) | own


def driver_values(pool: Pool, settings: HostCluster) -> dict[str, object]:
    """The branch for the pool's cards, and the cards for which a host takes a newer one by itself."""
    if not pool.gpu:
        return {}
    newer = {card.pci_id: card.oldest_driver for card in CARDS if card.pci_id}
    return {
        "DRIVER_BRANCH": pool.gpu.driver_branch(settings.nvidia.driver_branch),
        "NEWER_DRIVERS": " ".join(f"{pci_id:#x}:{branch}" for pci_id, branch in newer.items()),
    }


@dataclass(frozen=True)
class Facts:
    values: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def read(cls, output: str) -> "Facts":
        """The facts in a probe's output, among any lines that a login script printed."""
        pairs = [line.partition("=")[::2] for line in output.splitlines()]
        return cls(dict(pairs), tuple(value for name, value in pairs if name == "NOTE"))

    @property
    def is_fresh(self) -> bool:
        """Whether this run asked. The state keeps an answer for years, and its notes soon grow stale."""
        return abs(time.time() - int(self.values["TIME"])) < 2 * DEADLINE_SECONDS

    def refusal(self, release: str) -> str | None:
        """Why the host cannot go from the release that it really runs to this one."""
        installed = self.values.get("INSTALLED")
        refusal = installed and upgrade_refusal(installed, release)
        return f"gpuyard:cluster.version: {refusal}" if refusal else None

    @property
    def of_node(self) -> dict[str, str]:
        return {name: self.values[name] for name in NODE_FACTS}

    def __str__(self) -> str:
        found = self.values
        gpus = f"{found['GPUS']} GPUs, driver {found['DRIVER']}" if found["GPUS"] != "0" else "no GPU"
        return f"{found['NODE_NAME']} at {found['NODE_IP']}: {found['SYSTEM']}, {gpus}"
