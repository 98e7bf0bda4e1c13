"""Folders outside the project."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Programs and downloads. Safe to delete."""
    return Path(os.environ.get("GPUYARD_CACHE") or platformdirs.user_cache_path("gpuyard")).absolute()


def state_dir() -> Path:
    """Sandboxes and their Pulumi state."""
    return Path(os.environ.get("GPUYARD_STATE") or platformdirs.user_state_path("gpuyard")).absolute()


def write_private(path: Path, content: str | bytes) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.touch(mode=0o600)
    partial.write_bytes(content.encode() if isinstance(content, str) else content)
    partial.replace(path)
