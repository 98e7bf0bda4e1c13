"""Instance types and prices. A project's own copy, which `gpuyard prices` writes, wins over the one here."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ...problems import Problem, StackError

BUNDLED = Path(__file__).parent
# Relative to the project, which is where Pulumi runs the program.
PROJECT_FOLDER = Path("aws-catalogue")
TYPES_FILE = "instance-types.json"

Arch = Literal["amd64", "arm64"]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
FileT = TypeVar("FileT", bound=BaseModel)

_COMMON_CPU_TYPES = re.compile(r"[cmr][5-9]|t[34]|i[4-9]")


class InstanceType(NamedTuple):
    arch: Arch
    cpus: int
    memory_gib: float
    # How many pods its network interfaces have addresses for, on EKS.
    pods: int
    gpus: int = 0
    gpu_model: str | None = None
    gpu_memory_gib: float | None = None
    # None in a project's catalogue that was written before these were kept.
    efas: int | None = None
    network_cards: int | None = None
    nvme_gb: int | None = None


class TypeList(BaseModel, defer_build=True):
    source: str
    date: str
    types: dict[str, InstanceType]


class PriceList(BaseModel, defer_build=True):
    """On-demand prices in US dollars, for Linux on shared hardware."""

    source: str
    region: str
    date: str
    # By the price list's usage type. Each is for an hour, or for a month where AWS bills by the month.
    services: dict[str, Dollars]
    instances: dict[str, Dollars]


def instance_types() -> Mapping[str, InstanceType]:
    return _instance_types(PROJECT_FOLDER.absolute())


@cache
def _instance_types(project: Path) -> dict[str, InstanceType]:
    files = [_read(TypeList, folder / TYPES_FILE) for folder in (BUNDLED, project)]
    types: dict[str, InstanceType] = {}
    for name, kind in (entry for file in files if file for entry in file.types.items()):
        if kind.efas is None and (shipped := types.get(name)):
            kind = kind._replace(
                efas=shipped.efas, network_cards=shipped.network_cards, nvme_gb=shipped.nvme_gb
            )
        types[name] = kind
    return types


def prices(region: str) -> PriceList | None:
    name = f"{region}.json"
    return _read(PriceList, PROJECT_FOLDER / name) or _read(PriceList, BUNDLED / name)


def _read(model: type[FileT], path: Path) -> FileT | None:
    if not path.is_file():
        return None
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, ValidationError):
        cure = "Delete it, or write it again with `gpuyard prices`."
        raise StackError([Problem((), f"{path} is not a readable catalogue file. {cure}")]) from None


def from_description(described: Mapping[str, Any]) -> InstanceType | None:
    """One entry of EC2's DescribeInstanceTypes. None unless it has NVIDIA GPUs or is a common CPU type."""
    cards = [gpu for gpu in described.get("GpuInfo", {}).get("Gpus", ()) if gpu["Manufacturer"] == "NVIDIA"]
    if not cards and not _COMMON_CPU_TYPES.match(described["InstanceType"]):
        return None
    network, storage = described["NetworkInfo"], described.get("InstanceStorageInfo", {})
    interfaces = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
    kind = InstanceType(
        "arm64" if "arm64" in described["ProcessorInfo"]["SupportedArchitectures"] else "amd64",
        described["VCpuInfo"]["DefaultVCpus"],
        described["MemoryInfo"]["SizeInMiB"] / 1024,
        interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2,
        efas=network.get("EfaInfo", {}).get("MaximumEfaInterfaces", 0),
        network_cards=network["MaximumNetworkCards"],
        nvme_gb=storage["TotalSizeInGB"] if storage.get("NvmeSupport") == "required" else 0,
    )
    if not cards:
        return kind
    return kind._replace(
        # A type with part of a card counts none, and shows one.
        gpus=cards[0]["Count"] or 1,
        gpu_model=re.sub(r"[^a-z0-9]+", "-", cards[0]["Name"].lower()),
        gpu_memory_gib=round(cards[0]["MemoryInfo"]["SizeInMiB"] / 1024, 1),
    )
