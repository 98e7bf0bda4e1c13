"""The order in which hosts are installed. It follows from the state, so it is settled during the update."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Rollout:
    # The host whose node must be Ready before each host's turn.
    after: dict[str, str]
    # Hosts that are live nodes, so that even preparing them must wait for their turn.
    live: frozenset[str]

    @classmethod
    def of(cls, lead: str, servers: Sequence[str], restarted: Sequence[str], width: int) -> "Rollout":
        """Servers go one by one, the lead first. Workers that restart go in lanes; new ones all at once."""
        chain = [lead, *(server for server in servers if server != lead)]
        workers = [host for host in restarted if host not in servers]
        after = dict(zip(chain[1:], chain, strict=False)) | dict(zip(workers[width:], workers, strict=False))
        return cls(after, frozenset(restarted) - {lead})
