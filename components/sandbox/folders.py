"""Where each sandbox lives."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from ..machine.places import state_dir, write_private

# In the project, so that it moves with it.
_MARKER = Path(".gpuyard", "sandbox.json")


def folder_for(project_dir: Path, stack: str, platform: str) -> Path:
    """A sandbox's folder. It is always the same, so that the next run finds what a killed one left."""
    return stack_folder(project_dir, stack) / "sandboxes" / platform


def stack_folder(project_dir: Path, stack: str) -> Path:
    return state_dir() / f"{_key(project_dir.resolve())}-{stack}"


def mark(project_dir: Path) -> None:
    """Note the project's key in its folder, so that it keeps its sandboxes when it is moved."""
    home = project_dir.resolve()
    marker = {"key": _key(home), "path": str(home)}
    # A project that cannot be written to works all the same, until it is moved.
    with suppress(OSError):
        if _marker(home) != marker:
            (home / _MARKER).parent.mkdir(exist_ok=True)
            write_private(home / _MARKER, json.dumps(marker))


def _key(home: Path) -> str:
    """A digest of the project's first path. A copy, whose original is still in place, has its own."""
    if marker := _marker(home):
        was = Path(marker["path"])
        if was == home or _marker(was) != marker:
            return marker["key"]
    return hashlib.sha256(bytes(home)).hexdigest()[:12]


def _marker(home: Path) -> dict[str, str] | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        noted = json.loads((home / _MARKER).read_bytes())
        return {"key": bytes.fromhex(noted["key"]).hex(), "path": str(noted["path"])}
    return None
