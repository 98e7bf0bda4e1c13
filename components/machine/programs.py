"""Find a suitable program on PATH, or install the pinned one from conda-forge into the cache."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from filelock import FileLock

from ...config.pins.programs import Package
from ...config.problems import Failure
from .places import cache_dir


def program(package: Package, name: str | None = None) -> Path:
    """The path of one of a package's programs, installing the package if need be."""
    return ensure(package) / (name or package.programs[0])


@cache
def ensure(package: Package) -> Path:
    """The folder that holds all of a package's programs."""
    if folder := find(package):
        return folder
    prefix = _prefix(package)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not _installed(package):
            _install(package, prefix)
    return prefix / "bin"


def find(package: Package) -> Path | None:
    """Like `ensure`, but it changes nothing."""
    found = shutil.which(package.programs[0])
    if found and _suitable(package, Path(found).resolve().parent):
        return Path(found).resolve().parent
    return _prefix(package) / "bin" if _installed(package) else None


def version_of(package: Package, folder: Path) -> tuple[int, int] | None:
    """The version that the program reports, or None if it does not run."""
    try:
        output = subprocess.run(
            [folder / package.programs[0], *package.version_args],
            capture_output=True,
            text=True,
            timeout=60,
            check=True,
            env={**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true", "GOTOOLCHAIN": "local"},
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(r"(\d+)\.(\d+)", output)
    return (int(match[1]), int(match[2])) if match else None


def _suitable(package: Package, folder: Path) -> bool:
    if not all(os.access(folder / name, os.X_OK) for name in package.programs):
        return False
    version = version_of(package, folder)
    return version is not None and package.oldest <= version < package.too_new


def _prefix(package: Package) -> Path:
    return cache_dir() / "programs" / f"{package.name}-{package.version}"


def _installed(package: Package) -> bool:
    return (_prefix(package) / ".complete").exists() and _suitable(package, _prefix(package) / "bin")


def _install(package: Package, prefix: Path) -> None:
    print(f"Installing {package.name} {package.version} into {prefix}", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        # A Pulumi program already runs an event loop on this thread.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _solve_and_link(package, prefix)).result()
    except Exception as error:
        wanted = ", ".join(package.programs)
        raise Failure(
            f"Could not install {package.name} {package.version} from conda-forge: {error}\n"
            f"Try again, or put {wanted} {'.'.join(map(str, package.oldest))} or later on PATH."
        ) from None
    (prefix / ".complete").touch()


async def _solve_and_link(package: Package, prefix: Path) -> None:
    import rattler

    downloads = cache_dir() / "conda"
    records = await rattler.solve(
        [os.environ.get("GPUYARD_CONDA_CHANNEL", "conda-forge")],
        [f"{name} =={package.version}" for name in (package.name, *package.companions)],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )
