"""Folders outside the project."""

import os
import shutil
from functools import cache
from pathlib import Path

import platformdirs
import psutil


def cache_dir() -> Path:
    """Programs and downloads. Safe to delete."""
    return Path(os.environ.get("GPUYARD_CACHE") or platformdirs.user_cache_path("gpuyard")).absolute()


def state_dir() -> Path:
    """Sandboxes and their Pulumi state."""
    return Path(os.environ.get("GPUYARD_STATE") or platformdirs.user_state_path("gpuyard")).absolute()


@cache
def process_dir() -> Path:
    """A private folder for keys that a library can only read from files.

    Pulumi kills its providers, which then cannot tidy up. So each process clears away those of the dead.
    """
    (top := cache_dir() / "processes").mkdir(mode=0o700, parents=True, exist_ok=True)
    # A container that shares the cache has process ids of its own, and would take all others for dead.
    namespace = Path("/proc/self/ns/pid")
    parent = top / f"namespace-{namespace.stat().st_ino if namespace.exists() else 0}"
    parent.mkdir(exist_ok=True)
    for folder in parent.glob("[0-9]*"):
        if not psutil.pid_exists(int(folder.name)):
            shutil.rmtree(folder, ignore_errors=True)
    own = parent / str(os.getpid())
    own.mkdir(exist_ok=True)
    return own


def write_private(path: Path, content: str | bytes) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.touch(mode=0o600)
    partial.write_bytes(content.encode() if isinstance(content, str) else content)
    partial.replace(path)
