"""The images that GPU Operator starts, read from its ClusterPolicy, which splits each name in three."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...artifacts import Artifact, ContainerImage, Unlisted

_PARTS = (
    "validator",
    "toolkit",
    "devicePlugin",
    "gfd",
    "dcgm",
    "dcgmExporter",
    "migManager",
    "nodeStatusExporter",
)
# These run only beside the operator's driver, and are built for each operating system as it is.
_DRIVER_PARTS = ("driver", "gds", "gdrcopy")


def operand_images(obj: Mapping[str, Any]) -> Iterator[Artifact]:
    if obj["kind"] != "ClusterPolicy":
        return
    parts = {
        name: part
        for name, part in obj["spec"].items()
        if isinstance(part, dict) and part.get("enabled", True)
    }
    yield from (ContainerImage(_name(parts[name])) for name in _PARTS if name in parts)
    if "driver" in parts:
        yield ContainerImage(_name(parts["driver"]["manager"]))
        names = ", ".join(_name(parts[name]) for name in _DRIVER_PARTS if name in parts)
        yield Unlisted(
            f"GPU Operator pulls {names} with each node's system added to the tag, such as -ubuntu24.04. "
            "Its driver also downloads packages as it starts."
        )
    if "sandboxWorkloads" in parts:
        yield Unlisted("GPU Operator's images for virtual machines are named in its ClusterPolicy.")


def _name(part: Mapping[str, Any]) -> str:
    if not (version := part.get("version")):
        return str(part["image"])
    return (
        f"{part['repository']}/{part['image']}{'@' if str(version).startswith('sha256:') else ':'}{version}"
    )
