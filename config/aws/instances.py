"""A pool of EC2 instances, and what its instance types tell about it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from .. import cards, mig
from ..base import AnyCase, Int
from ..cards import Card
from ..pool_settings import GpuSettings, PoolSettings
from ..pools import Pool
from ..problems import Problem, closest
from .catalogue import Arch, InstanceType, instance_types
from .values import OnceEach, OneOrMore, TypeName, Zone

CPU_DISK_GIB, GPU_DISK_GIB = 100, 200
# gp3's price includes the first. A cold GPU node spends most of its start unpacking images.
FREE_THROUGHPUT, GPU_THROUGHPUT = 125, 300

# The families whose accelerators no NVIDIA driver or device plugin can use, by the start of their names.
_OTHER_CHIPS = {
    r"g\d+a": "an AMD card",
    r"inf\d": "Inferentia chips",
    r"trn\d": "Trainium chips",
    r"dl1": "Gaudi chips",
    r"dl2q": "Qualcomm chips",
}
# EC2 has the server edition of this card, which needs a newer driver than its namesake.
_EDITIONS = {"rtx-pro-4500": "rtx-pro-4500-server"}


class InstancePool(PoolSettings):
    instance_types: Annotated[tuple[TypeName, ...], Field(max_length=20), OneOrMore, OnceEach] = ()
    """EC2 instance types, such as `g5.xlarge`. The pool's CPUs, memory and GPUs follow from them."""
    disk_gib: Annotated[Int, Field(ge=30, le=16384)] | None = None
    """The encrypted gp3 disk of each instance: 200 with GPUs and 100 without, unless given."""
    disk_throughput: Annotated[Int, Field(ge=FREE_THROUGHPUT, le=750)] | None = None
    """That disk's MiB/s: 300 with GPUs and 125 without, unless given."""
    zone: Zone | None = None
    """The one availability zone that the pool's instances are in."""
    arch: Annotated[Arch, AnyCase] | None = None
    """The processor of an instance type that the catalogue lacks. Read from its name unless given."""

    @property
    def known_types(self) -> dict[str, InstanceType]:
        catalogue = instance_types()
        return {name: catalogue[name] for name in self.instance_types if name in catalogue}

    @property
    def has_gpu(self) -> bool:
        return self.gpu is not None or any(kind.gpus for kind in self.known_types.values())

    @property
    def disk(self) -> int:
        return self.disk_gib or (GPU_DISK_GIB if self.has_gpu else CPU_DISK_GIB)

    @property
    def throughput(self) -> int:
        return self.disk_throughput or (GPU_THROUGHPUT if self.has_gpu else FREE_THROUGHPUT)

    @property
    def arches(self) -> set[Arch]:
        known = self.known_types
        return {
            known[name].arch if name in known else self.arch or _arch_by_name(name)
            for name in self.instance_types
        }

    @property
    def has_part_of_a_card(self) -> bool:
        """Such types work only with NVIDIA's GRID driver."""
        return any(re.match(r"gr?\d+f\.", name) for name in self.instance_types)

    def resolve(self, name: str, size: tuple[int, int], *, server: bool = False) -> Pool:
        """The pool, at the size of its smallest type, so that what fits one node fits all."""
        kinds = self.known_types.values()
        filled = {
            "gpu": self._gpu(),
            "cpus": min(filter(None, [self.cpus, *(kind.cpus for kind in kinds)]), default=None),
            "memory_gib": min(
                filter(None, [self.memory_gib, *(kind.memory_gib for kind in kinds)]), default=None
            ),
        }
        pool = Pool.of(name, self.model_copy(update=filled), size, server=server)
        if pool.gpu and (known := tuple(dict.fromkeys(card for kind in kinds for card in _cards_of(kind)))):
            pool = replace(pool, gpu=replace(pool.gpu, cards=known))
        return replace(pool, disk_gib=self.disk, arch=min(self.arches, default=None))

    def _gpu(self) -> GpuSettings | None:
        kinds = [kind for kind in self.known_types.values() if kind.gpus]
        if not kinds:
            return self.gpu
        given = self.gpu or GpuSettings()
        one_model = len({kind.gpu_model for kind in kinds}) == 1 and len(kinds) == len(self.instance_types)
        return given.model_copy(
            update={
                "count": kinds[0].gpus,
                "model": given.model or (kinds[0].gpu_model if one_model else None),
                "memory_gib": given.memory_gib or min(kind.gpu_memory_gib or 0 for kind in kinds),
            }
        )

    def instance_problems(self, name: str, region: str) -> Iterator[Problem]:
        path = ("pools", name, "instanceTypes")
        for index, type_name in enumerate(self.instance_types):
            if cure := _other_chips(type_name) or self._undeclared(type_name):
                yield Problem((*path, index), cure)
        if len(self.arches) > 1:
            yield Problem(path, "Arm and x86 types need different images. Give each a pool of its own.")
        elif self.arch and self.arches - {self.arch}:
            yield Problem(("pools", name, "arch"), f"These types are {min(self.arches)}. Remove this key.")
        if self.zone and region and self.zone[:-1] != region:
            yield Problem(("pools", name, "zone"), f"Not a zone of {region}. Write it like {region}a.")
        yield from self._gpu_problems(name)

    def _undeclared(self, type_name: str) -> str | None:
        if type_name in self.known_types or (self.gpu and self.gpu.count):
            return None
        is_gpu_family = re.match(r"(gr?|p)\d", type_name)
        if self.cpus and self.memory_gib and not self.gpu and not is_gpu_family:
            return None
        hint = closest(type_name, instance_types())
        keys = "`cpus` and `memoryGiB`"
        if is_gpu_family or self.gpu:
            keys = "`gpu.count`, provided that its cards are NVIDIA's"
        return (
            f"The catalogue has no {type_name}.{f' Did you mean `{hint}`?' if hint else ''} "
            f"If it is right, give the pool {keys}, or run `gpuyard prices --types`."
        )

    def _gpu_problems(self, name: str) -> Iterator[Problem]:
        path, known = ("pools", name), self.known_types
        if len({kind.gpus for kind in known.values()}) > 1:
            counts = ", ".join(f"{type_name} has {kind.gpus}" for type_name, kind in known.items())
            yield Problem((*path, "instanceTypes"), f"Choose types with equally many GPUs: {counts}.")
            return
        if self.gpu is None:
            return
        for type_name, kind in known.items():
            if not kind.gpus:
                yield Problem(
                    (*path, "gpu"), f"{type_name} has no NVIDIA GPU. Remove this, or change the type."
                )
            elif self.gpu.count not in (None, kind.gpus):
                yield Problem((*path, "gpu", "count"), f"{type_name} has {kind.gpus}. Remove this key.")
            elif self.gpu.mig and (has := _cards_of(kind)) and (cure := mig.refusal(self.gpu.mig, has)):
                yield Problem((*path, "gpu", "mig"), f"{type_name} cannot be cut like this. {cure}")

    def instance_warnings(self, name: str) -> Iterator[str]:
        if unknown := [type_name for type_name in self.instance_types if type_name not in self.known_types]:
            yield (
                f"The catalogue has no {', '.join(unknown)}, so pool {name} is taken as declared. "
                "`gpuyard prices --types` refreshes the catalogue."
            )


def _arch_by_name(type_name: str) -> Arch:
    """Graviton types have a `g` after their generation, and NVIDIA's Grace types end in `gb200` or so."""
    return "arm64" if re.match(r"[a-z]+\d+g|.*-gb\d+\.|a1\.", type_name) else "amd64"


def _cards_of(kind: InstanceType) -> tuple[Card, ...]:
    return cards.matching(_EDITIONS.get(kind.gpu_model or "", kind.gpu_model), kind.gpu_memory_gib)


def _other_chips(type_name: str) -> str | None:
    chips = next((chips for start, chips in _OTHER_CHIPS.items() if re.match(start, type_name)), None)
    return chips and (
        f"{type_name} has {chips}, and gpuyard drives only NVIDIA's. Choose a type such as g6.xlarge."
    )
