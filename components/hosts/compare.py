"""What rules hosts out together, although each is fit alone."""

from collections.abc import Iterator, Mapping, Sequence

from ...config import Stack
from ...config.hosts.checks import OWN_PUBLIC_ADDRESS, some
from ...config.hosts.cluster import HostCluster
from .scripts import command, script

NodeFacts = Mapping[str, str]


def shared_addresses(facts: Mapping[str, NodeFacts], stack: Stack) -> Iterator[str]:
    """A sentence for each address that the probes found on several hosts."""
    cures = {
        "NODE_IP": "Each node needs an address that the others reach it at. Give each its `privateAddress` "
        "on a network that they share; a VM behind forwarded ports needs a second adapter for that."
    }
    if stack.cluster_as(HostCluster).tunnels_between_public_addresses(stack):
        cures["PUBLIC_IP"] = OWN_PUBLIC_ADDRESS
    told = set()
    for fact, cure in cures.items():
        owners: dict[str, list[str]] = {}
        for host, found in sorted(facts.items()):
            owners.setdefault(found[fact], []).append(host)
        for address, hosts in owners.items():
            if len(hosts) > 1 and address not in told:
                told.add(address)
                yield f"{some(hosts)} have the same address, {address}. {cure}"


def peers_command(host: str, servers: Sequence[NodeFacts]) -> str:
    """The command with which a server tries whether it reaches every server's etcd."""
    peers = " ".join(facts["NODE_IP"] for facts in servers)
    return command("peers", script("common", "peers"), {"HOST": host, "PEERS": peers})
