"""Who gains and loses access."""

from collections.abc import Iterable, Iterator

from .hazards import Hazard, Kind


def access(old: Iterable[str], new: Iterable[str], what: str) -> Iterator[Hazard]:
    """Who gains and who loses `what`, such as "access to the cluster"."""
    if gained := {*new} - {*old}:
        yield Hazard(Kind.ACCESS, f"Gives {what} to {{}}.", tuple(gained))
    if lost := {*old} - {*new}:
        yield Hazard(Kind.ACCESS, f"Takes {what} away from {{}}.", tuple(lost))


def address_access(old: list[str], new: list[str], what: str) -> Iterator[Hazard]:
    """Which address ranges gain and lose access to `what`. Two halves of the internet count as all of it."""
    was_open, is_open = (any(cidr.endswith(("/0", "/1")) for cidr in side) for side in (old, new))
    if is_open and not was_open:
        yield Hazard(Kind.ACCESS, f"Opens {what} to the whole internet.")
    elif not is_open:
        yield from access(old, new, f"access to {what}")
