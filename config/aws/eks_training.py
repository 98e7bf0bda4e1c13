"""A pool's settings for training over several nodes: EFA, local disks, image pulls and repair."""

from collections.abc import Iterator

from ..problems import Problem
from .catalogue import instance_types
from .instances import InstancePool

# Below this, AWS finds that parallel pulls can be slower than plain ones.
PARALLEL_PULL_THROUGHPUT = 600
IMAGE_NEEDS = "The job's image must hold libfabric and aws-ofi-nccl, or NCCL uses TCP and says nothing."


class TrainingPool(InstancePool):
    efa: bool | None = None
    """Whether nodes get every EFA of their type, in one zone. `false` ends the warning that they could."""
    local_disks: bool = False
    """Whether images and pods' scratch space are on the instance's NVMe disks, which go with the node."""
    parallel_pulls: bool | None = None
    """Whether layers are pulled in parallel. Unless given, with `localDisks`, or GPUs and 600 MiB/s."""
    auto_repair: bool = False
    """Whether EKS reboots or replaces a node that stays faulty, GPU faults included, even a busy one."""

    @property
    def efa_cards(self) -> range:
        """The network cards that get an EFA."""
        kind = next(iter(self.known_types.values()), None)
        if not self.efa or not kind or not kind.efas:
            return range(0)
        # This type's first card carries only ordinary traffic.
        first = 1 if self.instance_types[0].startswith("p6-b300.") else 0
        return range(first, first + kind.efas)

    @property
    def local_gib(self) -> int | None:
        """The size of the array of NVMe disks, where nodes use one."""
        sizes = [kind.nvme_gb or 0 for kind in self.known_types.values()]
        return int(min(sizes) * 1e9 / 2**30) if self.local_disks and sizes else None

    @property
    def pulls_in_parallel(self) -> bool:
        fast = self.local_disks or (self.has_gpu and self.throughput >= PARALLEL_PULL_THROUGHPUT)
        return fast if self.parallel_pulls is None else self.parallel_pulls

    @property
    def shares_gpus(self) -> bool:
        return self.gpu is not None and (self.gpu.time_slicing > 1 or self.gpu.mig is not None)

    def training_problems(self, name: str, family: str) -> Iterator[Problem]:
        path, known = ("pools", name), self.known_types
        for key, wanted, field, part in (
            ("efa", self.efa, "efas", "EFA"),
            ("localDisks", self.local_disks, "nvme_gb", "NVMe disk"),
        ):
            for kind in self.instance_types if wanted else ():
                if kind not in known or getattr(known[kind], field) is None:
                    cure = "Run `gpuyard prices REGION --types`, or remove this key."
                    yield Problem((*path, key), f"The catalogue does not say what {kind} has. {cure}")
                elif not getattr(known[kind], field):
                    cure = f"Choose a type such as {self._nearest_with(kind, field)}, or remove this key."
                    yield Problem((*path, key), f"{kind} has no {part}. {cure}")
        if self.efa:
            yield from (Problem((*path, "efa"), fault) for fault in self._efa_faults())
        if family == "ubuntu":
            for key, wanted in (("localDisks", self.local_disks), ("parallelPulls", self.parallel_pulls)):
                if wanted:
                    yield Problem((*path, key), "Only Amazon Linux's nodeadm sets this up. Remove this key.")

    def _efa_faults(self) -> Iterator[str]:
        if len({kind.efas for kind in self.known_types.values() if kind.efas}) > 1:
            yield "These types differ in their number of EFAs. Give each a pool of its own."
        if any(kind.startswith("p6e-") for kind in self.instance_types):
            yield "gpuyard does not know how p6e types lay out their EFAs. Remove this key."
        if self.shares_gpus:
            yield "An EFA serves one pod, so its node's GPUs cannot be shared. Remove `timeSlicing` or `mig`."

    def _nearest_with(self, kind: str, field: str) -> str:
        """The smallest type of the same family that has the part, or else a common one."""
        family = kind.partition(".")[0] + "."
        sizes = {
            n: each.cpus
            for n, each in instance_types().items()
            if n.startswith(family) and getattr(each, field)
        }
        return min(sizes, key=sizes.__getitem__, default="g6e.12xlarge" if self.has_gpu else "m6id.32xlarge")

    def efa_warnings(self, name: str, most: int) -> Iterator[str]:
        kinds = self.known_types.values()
        could = self.has_gpu and not self.shares_gpus and kinds and all(kind.efas for kind in kinds)
        if self.efa is None and could and most > 1:
            yield (
                f"Pool {name} could have EFA and does not, so a job over several of its nodes talks by TCP. "
                f"Set `efa: true`, or `efa: false` if each job stays on one node. {IMAGE_NEEDS}"
            )
