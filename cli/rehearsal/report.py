"""What a rehearsal found, as text and as JSON. The user's pods come first, and the verdict last."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...components.preflight import MIRROR_CURE
from ...config import Stack
from .placements import ADDONS, DAEMONS, MANIFESTS, Placement

DOES_NOT_FIT, INCOMPLETE = 1, 4
# More pods of one set than this share a row.
MOST_ROWS = 8


@dataclass(frozen=True)
class Report:
    stack: Stack
    placements: list[Placement]
    nodes_used: dict[str, int]
    left_out: list[str]
    # What was not simulated.
    notes: list[str]
    warnings: Sequence[str] = ()
    admissions: Sequence[str] = ()
    # The user's objects that were accepted and have no pod.
    podless: Sequence[str] = ()
    # The key of the add-on that each namespace belongs to.
    owners: Mapping[str, str] = field(default_factory=dict)

    @property
    def own(self) -> list[Placement]:
        return sorted((each for each in self.placements if each.group == MANIFESTS), key=_natural)

    @property
    def platform(self) -> list[Placement]:
        return [each for each in self.placements if each.group != MANIFESTS]

    @property
    def unplaced(self) -> list[Placement]:
        return [each for each in [*self.own, *self.platform] if each.node is None]

    @property
    def exit_code(self) -> int:
        return DOES_NOT_FIT if self.unplaced else INCOMPLETE if self.left_out else 0

    def document(self) -> dict[str, Any]:
        return {
            "target": self.stack.cluster.target,
            "fits": not self.unplaced,
            "pods": [asdict(each) for each in [*self.own, *self.platform]],
            "pools": {
                pool.name: {"min": pool.min, "max": pool.max, "nodesUsed": self.nodes_used[pool.name]}
                for pool in self.stack.layout
            },
            "leftOut": self.left_out,
            "admissions": self.admissions,
            "withoutPods": self.podless,
            "warnings": self.warnings,
            "notes": self.notes,
        }

    def text(self) -> str:
        pools = [
            (pool.name, f"{self.nodes_used[pool.name]} in use, of {pool.min} to {pool.max}")
            for pool in self.stack.layout
        ]
        blocks = [
            _table(MANIFESTS, [*self._own_rows(), *((name, "has no pod") for name in self.podless)]),
            _list("Admission", self.admissions),
            *self._misfits(),
            _table("Platform", list(self._platform_rows())),
            _table("Nodes", pools),
            _list("Warnings", self.warnings),
            _list("Not simulated", self.notes),
            self._verdict(),
        ]
        return "\n\n".join(filter(None, blocks))

    def _own_rows(self) -> Iterator[tuple[str, str]]:
        sets: dict[str, list[Placement]] = defaultdict(list)
        for each in self.own:
            sets[_title(each).rpartition("-")[0] or _title(each)].append(each)
        for stem, pods in sets.items():
            if len(pods) > MOST_ROWS:
                yield f"{stem}-*", _by_pool(pods)
            else:
                yield from ((_title(each), _place(each)) for each in pods)

    def _platform_rows(self) -> Iterator[tuple[str, str]]:
        parts: dict[str, list[Placement]] = defaultdict(list)
        for each in self.platform:
            steady = each.group in (ADDONS, DAEMONS)
            parts[self.owners.get(each.namespace, each.namespace) if steady else each.group].append(each)
        for name in sorted(parts, key=str.lower):
            yield name, _by_pool(parts[name])

    def _misfits(self) -> Iterator[str]:
        alike: dict[tuple[str | None, str | None], list[Placement]] = defaultdict(list)
        for each in self.unplaced:
            alike[each.reason, each.cause].append(each)
        for (reason, cause), pods in alike.items():
            others = f" and {len(pods) - 1} more" if len(pods) > 1 else ""
            yield "\n  ".join(filter(None, [f"Not placed: {_title(pods[0])}{others}", reason, cause]))

    def _verdict(self) -> str:
        verdict = f"Placed: {_share(self.placements)}."
        if self.own:
            verdict = f"Placed: {_share(self.own)} of yours, and {_share(self.platform)} of the platform's."
        if self.left_out:
            verdict += f" That is not all: {', '.join(self.left_out)} could not be downloaded.\n{MIRROR_CURE}"
        return verdict


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    width = max((len(left) for left, _ in rows), default=0)
    return "\n".join([heading, *(f"  {left:{width}}  {right}" for left, right in rows)]) if rows else ""


def _list(heading: str, sentences: Sequence[str]) -> str:
    return "\n".join([heading, *(f"  - {sentence}" for sentence in sentences)]) if sentences else ""


def _by_pool(pods: list[Placement]) -> str:
    counts = Counter(
        f"on {each.pool}" if each.pool else "ended" if each.node else "NOT PLACED" for each in pods
    )
    return ", ".join(f"{count} {place}" for place, count in sorted(counts.items()))


def _share(pods: list[Placement]) -> str:
    return f"{sum(each.node is not None for each in pods)} of {len(pods)}"


def _natural(pod: Placement) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", _title(pod))]


def _title(pod: Placement) -> str:
    return f"{pod.namespace}/{pod.name}"


def _place(pod: Placement) -> str:
    return f"{pod.pool or ''} ({pod.node})".strip() if pod.node else "NOT PLACED"
