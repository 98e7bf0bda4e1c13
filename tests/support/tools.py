"""Programs that only tests need. They are installed into the cache on first use."""

import hashlib
import shutil
import subprocess
import sys

from filelock import FileLock

from gpuyard.cli.toolchain import go_build
from gpuyard.components.machine.places import cache_dir
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import Package

from .paths import ROOT


def shellcheck():
    return program(Package("shellcheck", "0.11.0", ("shellcheck",), oldest=(0, 9)))


def kuberay_operator():
    output = cache_dir() / "tests" / "kuberay-1.5.0" / "operator"
    go_build(ROOT / "tests/tools/kuberay", "github.com/ray-project/kuberay/ray-operator", output)
    return output


def python_env(*requirements):
    """The `bin` folder of an environment of its own, for packages that would clash with gpuyard's."""
    digest = hashlib.sha256(repr((sys.version_info[:2], requirements)).encode()).hexdigest()[:12]
    folder = cache_dir() / "tests" / f"env-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
            (folder / ".complete").touch()
    return folder / "bin"
