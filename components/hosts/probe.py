"""What is asked of a host before anything changes, and what it answers."""

import time
from dataclasses import dataclass

from ...config import Stack
from ...config.hosts.cluster import HostCluster, HostPool
from ...config.pools import Pool
from .machine import Machine
from .scripts import script

DEADLINE_SECONDS = 300
# The facts that a node's settings are made from.
NODE_FACTS = ("NODE_NAME", "NODE_IP", "NODE_INTERFACE", "PUBLIC_IP")


def probe_script() -> str:
    return script("common", "cards", "probe")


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
        "RESTORE_FROM": is_server and settings.restore_from,
    }


def probe_values(machine: Machine, pool: Pool, stack: Stack, wireguard: bool) -> dict[str, object]:
    settings = stack.cluster_as(HostCluster)
    return host_values(machine, pool, stack) | {
        "DEADLINE": DEADLINE_SECONDS,
        "ADDRESS": machine.address,
        "PRIVATE_ADDRESS": machine.private_address,
        "NODE_NAME": machine.node_name,
        "WIREGUARD": wireguard,
        "POD_CIDR": settings.pod_cidr,
        "SERVICE_CIDR": settings.service_cidr,
        "DRIVER_BRANCH": settings.nvidia.driver_branch if pool.gpu else None,
    }


@dataclass(frozen=True)
class Facts:
    values: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def read(cls, output: str) -> "Facts":
        """A login script may have printed lines of its own."""
        pairs = [line.partition("=")[::2] for line in output.splitlines()]
        return cls(dict(pairs), tuple(value for name, value in pairs if name == "NOTE"))

    @property
    def is_fresh(self) -> bool:
        """The state keeps a probe's answer for years, and its notes hold only for the run that asked."""
        return abs(time.time() - int(self.values["TIME"])) < 2 * DEADLINE_SECONDS

    @property
    def of_node(self) -> dict[str, str]:
        return {name: self.values[name] for name in NODE_FACTS}

    def __str__(self) -> str:
        found = self.values
        gpus = f"{found['GPUS']} GPUs, driver {found['DRIVER']}" if found["GPUS"] != "0" else "no GPU"
        return f"{found['NODE_NAME']} at {found['NODE_IP']}: {found['SYSTEM']}, {gpus}"
