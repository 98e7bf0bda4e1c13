"""The files of a private Pulumi backend, read directly, since Pulumi cannot open damaged ones."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ..components.machine.places import write_private

_OWN_TYPES = ("pulumi:", "pulumi-python:dynamic/gpuyard:")
_PLANE = ":SandboxControlPlane"


@dataclass(frozen=True)
class LocalState:
    folder: Path

    @property
    def locks(self) -> list[Path]:
        return list(self.folder.glob(".pulumi/locks/**/*.json"))

    @property
    def is_in_use(self) -> bool:
        return any(map(_is_held, self.locks))

    @property
    def deployment(self) -> dict[str, Any] | None:
        """What is deployed, from the state or else from its backup. None if both are damaged."""
        found = (_deployment(file) for file in (*self._files(".json"), *self._files(".json.bak")))
        return next((each for each in found if each is not None), None)

    @property
    def sandbox_folders(self) -> set[Path]:
        planes = (
            each for each in (self.deployment or {}).get("resources") or [] if each["type"].endswith(_PLANE)
        )
        return {Path(folder) for each in planes if (folder := each.get("outputs", {}).get("folder"))}

    def outliving(self) -> list[str]:
        """The resources that are protected, or that do not go with the sandbox: an own program's."""
        resources = (self.deployment or {}).get("resources") or []
        targets = {each.get("parent") for each in resources if each["type"].endswith(_PLANE)}
        providers = {
            f"{each['urn']}::{each.get('id')}" for each in resources if each.get("parent") in targets
        }
        return [
            f"{each['type']} {each['urn'].split('::', 3)[3]}"
            for each in resources
            if each.get("custom") and not each.get("external")
            if each.get("protect")
            or not (each["type"].startswith(_OWN_TYPES) or each.get("provider") in providers)
        ]

    def mend(self) -> None:
        """Undo a write that was cut short. Pulumi keeps the state before it as a backup."""
        for backup in self._files(".json.bak"):
            file = backup.with_suffix("")
            if _deployment(file) is None and _deployment(backup) is not None:
                file.with_suffix(".json.attrs").unlink(missing_ok=True)
                write_private(file, backup.read_bytes())
        # Pulumi rewrites these in place, and cannot read a state whose own is cut short.
        for attributes in self.folder.glob(".pulumi/**/*.attrs"):
            if _json(attributes) is None:
                attributes.unlink()

    def _files(self, suffix: str) -> list[Path]:
        return list(self.folder.glob(f".pulumi/stacks/*/*{suffix}"))


def _json(file: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())


def _deployment(file: Path) -> dict[str, Any] | None:
    stored = _json(file)
    return None if stored is None else stored["checkpoint"].get("latest") or {}


def _is_held(lock: Path) -> bool:
    try:
        holder = psutil.Process(_json(lock)["pid"])
        return "pulumi" in holder.name() and holder.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, TypeError):
        return False
