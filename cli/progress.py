"""Pulumi's engine events, told in a few lines while it works."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..config.credentials import hide_text
from .toolchain import say

QUIET_SECONDS = 20
_DONE = {"create": "created", "update": "updated", "replace": "replaced", "delete": "removed"}
# The engine's, about the provider that `setup` builds where none can be downloaded.
_ABOUT_PLUGINS = ("using pulumi-", "resource plugin ")
_COLOURS = re.compile(r"<\{%.*?%\}>|\x1b\[[0-9;]*m")


@dataclass
class Progress:
    # Where Pulumi's own output is kept.
    log: Path
    quiet: bool = False
    succeeded: bool = False
    changes: Counter[str] = field(default_factory=Counter)
    # The program's own. Providers' are in the log.
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    _at_work: dict[str, str] = field(default_factory=dict)
    _started: float = field(default_factory=time.monotonic)
    _said_at: float = field(default_factory=time.monotonic)

    def follow(self, events: Iterable[dict[str, Any]]) -> None:
        for event in events:
            if step := event.get("resourcePreEvent"):
                self._begin(step["metadata"])
            elif step := event.get("resOutputsEvent"):
                self._end(step["metadata"])
            elif step := event.get("resOpFailedEvent"):
                self._at_work.pop(step["metadata"]["urn"], None)
            elif diagnostic := event.get("diagnosticEvent"):
                self._note(diagnostic)
        if self._at_work and time.monotonic() - self._said_at > QUIET_SECONDS:
            self._say(f"waiting for {', '.join(sorted(self._at_work.values()))}")

    def failure(self) -> str:
        """Why the run failed. With `quiet`, Pulumi has said so itself."""
        if self.quiet:
            return "Pulumi failed."
        said = self.errors or self.log.read_text(errors="replace").splitlines()[-15:]
        return hide_text("\n".join([*said, f"Pulumi's whole output is in {self.log}."]))

    def _begin(self, step: dict[str, Any]) -> None:
        if step["op"] != "same" and _is_custom(step):
            self._at_work[step["urn"]] = _title(step) or step["urn"].split("::", 3)[3]

    def _end(self, step: dict[str, Any]) -> None:
        self._at_work.pop(step["urn"], None)
        if step["op"] in _DONE and _is_custom(step):
            self.changes[_DONE[step["op"]]] += 1
            if title := _title(step):
                self._say(f"{_DONE[step['op']]} {title}")

    def _note(self, diagnostic: dict[str, Any]) -> None:
        message, urn = _COLOURS.sub("", diagnostic["message"]).strip(), diagnostic.get("urn", "")
        subject = "" if not urn or "::pulumi:pulumi:Stack::" in urn else f"{urn.split('::', 3)[3]}: "
        if diagnostic.get("ephemeral") or not message:
            return
        if diagnostic["severity"] == "error" and message != "update failed":
            self.errors.append(subject + message)
        elif diagnostic["severity"] == "warning" and not subject and not message.startswith(_ABOUT_PLUGINS):
            self.warnings += [] if message in self.warnings else [message]

    def _say(self, line: str) -> None:
        self._said_at = time.monotonic()
        if not self.quiet:
            say(f"{self._said_at - self._started:4.0f} s  {line}")


def _is_custom(step: dict[str, Any]) -> bool:
    return bool((step.get("new") or step.get("old") or {}).get("custom"))


def _title(step: dict[str, Any]) -> str | None:
    """A user's words for a resource, if it is worth a line."""
    inputs = (step.get("new") or step.get("old") or {}).get("inputs") or {}
    return {
        "SandboxControlPlane": "the control plane",
        "SimulatedNodes": "the simulated nodes",
        "Release": f"the Helm release {inputs.get('name')}",
        "GpuCheck": f"the GPU check of pool {inputs.get('pool')}",
    }.get(step["type"].rpartition(":")[2])
