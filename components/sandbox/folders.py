"""Where each sandbox lives."""

import hashlib
from pathlib import Path

from ..machine.places import state_dir


def folder_for(project_dir: Path, stack: str, platform: str) -> Path:
    """Always the same one, so that a run which was interrupted leaves nothing that the next cannot find."""
    return stack_folder(project_dir, stack) / "sandboxes" / platform


def stack_folder(project_dir: Path, stack: str) -> Path:
    project = hashlib.sha256(bytes(project_dir.resolve())).hexdigest()[:12]
    return state_dir() / f"{project}-{stack}"
