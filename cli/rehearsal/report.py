"""What a rehearsal found, as text and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ...components.platform import MIRROR_CURE
from ...config import Stack
from .seating import DAEMONS, Seat

DOES_NOT_FIT, INCOMPLETE = 1, 4


@dataclass(frozen=True)
class Report:
    stack: Stack
    seats: list[Seat]
    nodes_used: dict[str, int]
    left_out: list[str]
    notes: list[str]

    @property
    def unplaced(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.node is None]

    @property
    def exit_code(self) -> int:
        return DOES_NOT_FIT if self.unplaced else INCOMPLETE if self.left_out else 0

    def document(self) -> dict[str, Any]:
        return {
            "target": self.stack.cluster.target,
            "fits": not self.unplaced,
            "pods": list(map(asdict, self.seats)),
            "pools": {
                pool.name: {"min": pool.min, "max": pool.max, "nodesUsed": self.nodes_used[pool.name]}
                for pool in self.stack.layout
            },
            "leftOut": self.left_out,
            "warnings": list(self.stack.warnings()),
            "notes": self.notes,
        }

    def text(self) -> str:
        blocks = [*self._tables(), self._pools(), self._notes(), *self._misfits(), self._verdict()]
        return "\n\n".join(blocks)

    def _tables(self) -> Iterator[str]:
        for group in dict.fromkeys(seat.group for seat in self.seats):
            seats = sorted((seat for seat in self.seats if seat.group == group), key=_title)
            rows = _by_daemon_set(seats) if group == DAEMONS else [(_title(s), _place(s)) for s in seats]
            yield _table(group, rows)

    def _pools(self) -> str:
        rows = [
            (pool.name, f"{self.nodes_used[pool.name]} in use, of {pool.min} to {pool.max}")
            for pool in self.stack.layout
        ]
        return _table("Nodes", rows)

    def _notes(self) -> str:
        return "\n".join(["Notes", *(f"  - {note}" for note in [*self.notes, *self.stack.warnings()])])

    def _misfits(self) -> Iterator[str]:
        alike: dict[tuple[str | None, str | None], list[Seat]] = defaultdict(list)
        for seat in self.unplaced:
            alike[seat.reason, seat.cause].append(seat)
        for (reason, cause), seats in alike.items():
            others = f" and {len(seats) - 1} more" if len(seats) > 1 else ""
            yield "\n  ".join(filter(None, [f"Not placed: {_title(seats[0])}{others}", reason, cause]))

    def _verdict(self) -> str:
        verdict = f"Placed: {len(self.seats) - len(self.unplaced)} of {len(self.seats)}."
        if self.left_out:
            verdict += f" That is not all: {', '.join(self.left_out)} could not be had.\n{MIRROR_CURE}"
        return verdict


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    width = max(len(left) for left, _ in rows)
    return "\n".join([heading, *(f"  {left:{width}}  {right}" for left, right in rows)])


def _by_daemon_set(seats: list[Seat]) -> list[tuple[str, str]]:
    """A row for each of their pods would bury the rest. A pod's name is its DaemonSet's and five letters."""
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for seat in seats:
        places[f"{_title(seat)[:-5]}*" if seat.node else _title(seat)][seat.pool or _place(seat)] += 1
    return [
        (title, ", ".join(f"{pool} ({count})" for pool, count in sorted(pools.items())))
        for title, pools in places.items()
    ]


def _title(seat: Seat) -> str:
    return f"{seat.namespace}/{seat.name}"


def _place(seat: Seat) -> str:
    return f"{seat.pool or ''} ({seat.node})".strip() if seat.node else "NOT PLACED"
