"""NVIDIA's cards: architecture, memory, MIG profiles, and the drivers that know them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# The last driver branch of the architectures that NVIDIA has retired.
_LAST_DRIVER = {"kepler": 470, "maxwell": 580, "pascal": 580, "volta": 580}
# What a card reports is a few percent below what it is sold with.
_MEMORY_TOLERANCE = 0.1


@dataclass(frozen=True)
class Card:
    name: str
    # As GPU feature discovery spells it.
    architecture: str
    # The CUDA compute capability.
    capability: tuple[int, int]
    # As sold. None where the name covers several sizes that differ in nothing else.
    memory_gib: int | None
    # The oldest driver branch that knows the card. 535 also stands for older ones.
    oldest_driver: int
    # Its MIG profiles, smallest first.
    mig: tuple[str, ...] = ()

    @property
    def product(self) -> str | None:
        """Its name in `nvidia-smi`. None where that depends on the board or the edition."""
        if self.name == "t4":
            return "Tesla T4"
        return f"NVIDIA {self.name.upper()}" if re.fullmatch(r"[al]\d\d?[gs]?|t4g", self.name) else None

    @property
    def pci_id(self) -> int | None:
        """Its PCI device id, where it needs a newer driver than the rest of its architecture."""
        return {"rtx-pro-4500-server": 0x2C3A}.get(self.name)

    @property
    def newest_driver(self) -> int | None:
        return _LAST_DRIVER.get(self.architecture)

    @property
    def runs_cuda_13(self) -> bool:
        return self.capability >= (7, 5)

    def __str__(self) -> str:
        return f"{self.name} ({self.memory_gib} GB)" if self.mig else self.name


def _cards(
    architecture: str, capability: tuple[int, int], driver: int, names: str, mig: str = ""
) -> Iterator[Card]:
    """The cards in `names`, each written `name` or `name:gigabytes`."""
    for entry in names.split():
        name, _, memory = entry.partition(":")
        yield Card(name, architecture, capability, int(memory) if memory else None, driver, (*mig.split(),))


_MIG_80 = "1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"
_MIG_96 = "1g.12gb 1g.24gb 2g.24gb 3g.48gb 4g.48gb 7g.96gb"

# Where a stack names no card, a MIG profile is counted as on the first card here that has it.
CARDS = (
    *_cards("kepler", (3, 7), 470, "k80:12"),
    *_cards("maxwell", (5, 2), 535, "m40 m60:8 gtx-970:4 gtx-980"),
    *_cards("pascal", (6, 0), 535, "p100 gp100:16"),
    *_cards("pascal", (6, 1), 535, "p4:8 p40:24 p2000:5 p4000:8 p5000:16 p6000:24 titan-xp:12"),
    *_cards("pascal", (6, 1), 535, "gtx-1050 gtx-1060 gtx-1070:8 gtx-1080"),
    *_cards("volta", (7, 0), 535, "v100 v100s:32 gv100:32 titan-v:12"),
    *_cards("turing", (7, 5), 535, "t4:16 t4g:16 titan-rtx:24 gtx-1650:4 gtx-1660:6"),
    *_cards("turing", (7, 5), 535, "rtx-2060 rtx-2070:8 rtx-2080 quadro-rtx-6000:24 quadro-rtx-8000:48"),
    *_cards("ampere", (8, 0), 535, "a100:80 a800:80", _MIG_80),
    *_cards("ampere", (8, 0), 535, "a100:40 a800:40", "1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
    *_cards("ampere", (8, 0), 535, "a30:24", "1g.6gb 2g.12gb 4g.24gb"),
    *_cards("ampere", (8, 6), 535, "a2:16 a10:24 a10g:24 a16:16 a40:48"),
    *_cards("ampere", (8, 6), 535, "rtx-a2000 rtx-a4000:16 rtx-a4500:20 rtx-a5000:24 rtx-a6000:48"),
    *_cards("ampere", (8, 6), 535, "rtx-3050 rtx-3060 rtx-3070:8 rtx-3080 rtx-3090:24"),
    *_cards("ada-lovelace", (8, 9), 535, "l4:24 l20:48 l40:48 l40s:48 rtx-4060 rtx-4070 rtx-4080 rtx-4090"),
    *_cards("ada-lovelace", (8, 9), 535, "rtx-4000-ada:20 rtx-4500-ada:24 rtx-5000-ada:32 rtx-6000-ada:48"),
    *_cards("hopper", (9, 0), 535, "h100:80 h800:80", _MIG_80),
    *_cards("hopper", (9, 0), 535, "h100:94 h800:94", "1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb"),
    *_cards("hopper", (9, 0), 535, "h100:96 h20:96 gh200:96", _MIG_96),
    *_cards("hopper", (9, 0), 550, "h200:141 h20:141", "1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"),
    *_cards("hopper", (9, 0), 565, "gh200:144", "1g.18gb 1g.36gb 2g.36gb 3g.72gb 4g.72gb 7g.144gb"),
    *_cards("blackwell", (10, 0), 570, "b200:180", "1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb"),
    *_cards("blackwell", (10, 0), 570, "gb200:186", "1g.23gb 1g.47gb 2g.47gb 3g.93gb 4g.93gb 7g.186gb"),
    *_cards("blackwell", (10, 0), 570, "gb200:189", "1g.24gb 1g.47gb 2g.47gb 3g.95gb 4g.95gb 7g.189gb"),
    *_cards("blackwell", (10, 3), 580, "b300:269", "1g.34gb 1g.67gb 2g.67gb 3g.135gb 4g.135gb 7g.269gb"),
    *_cards("blackwell", (10, 3), 580, "gb300:278", "1g.35gb 1g.70gb 2g.70gb 3g.139gb 4g.139gb 7g.278gb"),
    *_cards("blackwell", (12, 0), 570, "rtx-5060 rtx-5070 rtx-5080 rtx-5090 rtx-pro-2000 rtx-pro-4000"),
    *_cards("blackwell", (12, 0), 575, "rtx-pro-6000:96", "1g.24gb 2g.48gb 4g.96gb"),
    *_cards("blackwell", (12, 0), 575, "rtx-pro-5000:48", "1g.24gb 2g.48gb"),
    *_cards("blackwell", (12, 0), 580, "rtx-pro-5000:72", "1g.36gb 2g.72gb"),
    *_cards("blackwell", (12, 0), 575, "rtx-pro-4500:32", "1g.16gb 2g.32gb"),
    *_cards("blackwell", (12, 0), 595, "rtx-pro-4500-server:32", "1g.16gb 2g.32gb"),
    *_cards("blackwell", (12, 1), 580, "gb10"),
)


def matching(model: str | None, memory_gib: float | None = None) -> tuple[Card, ...]:
    """The cards that a model may mean: none if it is unknown, and several if its sizes differ.

    The model may be written as people, EC2 or `nvidia-smi` do: `a100`, `4090`, `NVIDIA A100-SXM4-80GB`.
    """
    words = _words(model or "")
    named = [card for card in CARDS if _words(card.name) <= words]
    longest = max((len(_words(card.name)) for card in named), default=0)
    named = [card for card in named if len(_words(card.name)) == longest]
    in_name = re.search(r"(?i)(?<![a-z0-9])(\d+)\s?gb?\b", model or "")
    memory_gib = memory_gib or (int(in_name[1]) if in_name else None)
    return tuple(card for card in named if has_memory(card, memory_gib)) or tuple(named)


def has_memory(card: Card, memory_gib: float | None) -> bool:
    if memory_gib is None or card.memory_gib is None:
        return True
    return abs(card.memory_gib - memory_gib) <= card.memory_gib * _MEMORY_TOLERANCE


def _words(name: str) -> set[str]:
    """The words that tell cards apart. People leave `RTX` and `GTX` out, or join them to the number."""
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?i)[rg]tx|(?<=\d)(ti|super)\b", " ", name).lower()))
