"""What can be wrong with a list of hosts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import TYPE_CHECKING

from ..problems import KeyPath, Problem, key_name
from .access import Host
from .values import as_ip

if TYPE_CHECKING:
    from ..stack import Stack
    from .cluster import HostCluster

MAX_HOSTS = 2000
TOO_MANY = f"The limit is {MAX_HOSTS} hosts. Split them over several clusters."
OWN_PUBLIC_ADDRESS = (
    "Each WireGuard node needs a public address of its own. Give it one, or put all hosts on a VPN such as "
    "Tailscale, and give each its `privateAddress` there."
)


@dataclass(frozen=True)
class Listed:
    """A host, and where the stack has it."""

    pool: str
    index: int
    host: Host
    is_server: bool

    @property
    def path(self) -> KeyPath:
        return ("pools", self.pool, "hosts", self.index)


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def problems(cluster: HostCluster, stack: Stack) -> Iterator[Problem]:
    listed = list(cluster.listed(stack))
    nodes = sum(pool.max for pool in stack.layout)
    if nodes > MAX_HOSTS:
        yield Problem(("pools",), TOO_MANY)
        return
    yield from _twice(listed, cluster)
    yield from _ranges(listed, cluster, nodes)
    servers = cluster.server_count(stack)
    if stack.pools and servers == sum(entry.is_server and entry.host.dead for entry in listed):
        yield Problem(("pools",), "There is no live server. Give `role: server` to a pool that has a host.")
    if cluster.restore_from and servers > 1:
        cure = "A backup is restored to a lone server. List one, and add the others afterwards."
        yield Problem(("cluster", "restoreFrom"), cure, uses=("pools",))
    if (any_registry := cluster.registries.get("*")) and (any_registry.username or any_registry.ca):
        cure = "`*` takes only `mirrors` and `fallback`. Put a login or `ca` under the registry's own name."
        yield Problem(("cluster", "registries", "*"), cure)
    for name, registry in cluster.registries.items():
        if not registry.fallback and not (name == "*" and registry.mirrors):
            cure = "This is one choice for all registries. Put it under `*`, beside that entry's `mirrors`."
            yield Problem(("cluster", "registries", name, "fallback"), cure)
    gpu_pools = {pool.name for pool in stack.layout if pool.gpu and not pool.gpu.is_jetson}
    for entry in listed:
        if entry.host.exclude_gpus and entry.pool not in gpu_pools:
            cure = "Its pool has no PCI card to keep out of Kubernetes. Remove this key."
            yield Problem((*entry.path, "excludeGpus"), cure)


def warnings(cluster: HostCluster, stack: Stack) -> Iterator[str]:
    hosts = [entry.host for entry in cluster.listed(stack) if not entry.host.dead]
    bastion = [cluster.ssh.bastion] if cluster.ssh.bastion and hosts else []
    if unpinned := sorted(host.address for host in (*hosts, *bastion) if not host.host_key):
        yield (
            f"No host key is pinned for {some(unpinned)}, so whoever answers there gets the cluster's "
            "tokens. Set each host's `hostKey` to its /etc/ssh/ssh_host_ed25519_key.pub."
        )
    exposed = sorted(
        host.address for host in hosts if (ip := as_ip(host.private_address or host.address)) and ip.is_global
    )
    if exposed and not cluster.uses_wireguard(stack):
        yield (
            f"Pods' traffic to {some(exposed)} is not encrypted or authenticated. Close UDP port 8472 to the "
            "internet, and give each host a `privateAddress` or set gpuyard:cluster.network to `wireguard`."
        )
    if cluster.ssh.bastion and not cluster.api_address:
        yield (
            "The bastion carries only SSH. Unless this machine reaches a server's port 6443, forward it "
            "(`ssh -N -L 6443:SERVER:6443 BASTION`) and set gpuyard:cluster.apiAddress to 127.0.0.1."
        )


def _twice(listed: list[Listed], cluster: HostCluster) -> Iterator[Problem]:
    seen: dict[tuple[str, object], Listed] = {}
    for entry in listed:
        host = entry.host
        marks = {
            "address": (host.address, host.port or cluster.ssh.port),
            "id": host.identity,
            "privateAddress": host.private_address,
            "nodeName": host.node_name,
        }
        for key, mark in marks.items():
            if mark and (key == "id" or not host.dead):
                first = seen.setdefault((key, mark), entry)
                if first is not entry:
                    cure = "Give each its own `id`." if key == "id" else "List each machine once."
                    yield Problem(entry.path, f"{key_name(first.path)} has the same `{key}`. {cure}")
                    break


def _ranges(listed: list[Listed], cluster: HostCluster, nodes: int) -> Iterator[Problem]:
    ranges = {"podCidr": IPv4Network(cluster.pod_cidr), "serviceCidr": IPv4Network(cluster.service_cidr)}
    if ranges["podCidr"].overlaps(ranges["serviceCidr"]):
        yield Problem(("cluster", "serviceCidr"), "It overlaps `podCidr`. Choose two separate ranges.")
    if nodes > (room := ranges["podCidr"].num_addresses // 256):
        cure = f"It has room for {room} nodes, and the stack has {nodes}. Widen it, to 10.128.0.0/13 say."
        yield Problem(("cluster", "podCidr"), cure)
    ips = [ip for entry in listed if (ip := as_ip(entry.host.private_address or entry.host.address))]
    for key, network in ranges.items():
        if inside := [str(ip) for ip in ips if ip in network]:
            cure = f"{network} holds {some(inside)}. Choose a range that the hosts' network does not use."
            yield Problem(("cluster", key), cure)
