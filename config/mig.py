"""How MIG cuts a card into instances, and which cuts a card can take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .cards import CARDS, Card, has_memory

RESOURCE_PREFIX = "nvidia.com/mig-"

MIG_CARDS = tuple(card for card in CARDS if card.mig)


@dataclass(frozen=True)
class Layout:
    """How many instances of each profile every card of a pool holds, largest profile first."""

    instances: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> "Layout":
        return cls(tuple(sorted(counts.items(), key=lambda item: _size(item[0]), reverse=True)))

    @property
    def is_mixed(self) -> bool:
        return len(self.instances) > 1

    @property
    def name(self) -> str:
        """The layout as a label's value, such as `1x3g.40gb-2x1g.10gb`."""
        return "-".join(f"{count}x{profile}" for profile, count in self.instances)

    def __str__(self) -> str:
        return " + ".join(f"{count} x {profile}" for profile, count in self.instances)


def _size(profile: str) -> tuple[int, int]:
    """A profile's compute slices and gigabytes."""
    slices, _, memory = profile.removesuffix("gb").partition("g.")
    return int(slices), int(memory)


def _slices(profile: str, card: Card) -> tuple[int, int]:
    """The compute and memory slices that a profile takes. The card's smallest profile has one of each."""
    compute, memory = _size(profile)
    return compute, round(memory / _size(card.mig[0])[1])


def _most(profile: str, card: Card) -> int:
    whole, part = _slices(card.mig[-1], card), _slices(profile, card)
    return min(whole[0] // part[0], whole[1] // part[1])


PROFILES = {profile: _most(profile, card) for card in reversed(MIG_CARDS) for profile in card.mig}


def instances(profile: str, card_gib: float | None, cards: Sequence[Card] = ()) -> int:
    """How many instances of a profile fill one card. Some names mean different things on different cards."""
    fitting = (card for card in candidates(cards, card_gib) if profile in card.mig)
    return next((_most(profile, card) for card in fitting), PROFILES[profile])


def candidates(cards: Sequence[Card], card_gib: float | None) -> Sequence[Card]:
    """The cards that a pool may have: the named ones, or else those with MIG and about that much memory."""
    return cards or [card for card in MIG_CARDS if has_memory(card, card_gib)] or MIG_CARDS


def refusal(wanted: str | Mapping[str, int], cards: Sequence[Card]) -> str | None:
    """Why none of the cards can be cut like this, with the cure."""
    counts = {wanted: 1} if isinstance(wanted, str) else wanted
    if not any(card.mig for card in cards):
        return f"The {cards[0].name} has no MIG. Use `timeSlicing`."
    having = [card for card in cards if counts.keys() <= set(card.mig)]
    if not having and len(cards) == len(MIG_CARDS):
        return "No card has all of these MIG profiles. `nvidia-smi mig -lgip` lists those of yours."
    if not having:
        by_profiles = {card.mig: card for card in reversed(cards)}
        return " ".join(
            f"For MIG, the {card} takes one of: {', '.join(card.mig)}."
            for card in reversed(by_profiles.values())
        )
    overflows = [_overflow(counts, card) for card in having]
    return overflows[0] if all(overflows) else None


def _overflow(counts: Mapping[str, int], card: Card) -> str | None:
    """Instances are aligned powers of two, so any set that is within both totals can be placed."""
    for index, kind in enumerate(("compute", "memory")):
        needed = sum(count * _slices(profile, card)[index] for profile, count in counts.items())
        if needed > (whole := _slices(card.mig[-1], card)[index]):
            return (
                f"These MIG instances take {needed} {kind} slices, and the {card} has {whole}. Ask for fewer."
            )
    return None
