"""Programs that only tests need. They are installed into the cache on first use."""

import hashlib
import shutil
import subprocess
import sys
from contextlib import suppress

from filelock import FileLock

from gpuyard.cli.toolchain import go_build
from gpuyard.components.machine.places import cache_dir
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.charts import KUBERAY_OPERATOR
from gpuyard.config.pins.programs import PULUMI, Package

from .go_programs import KUBERAY, go_program, module_version
from .paths import ROOT

# As in tests/tools/pulumi/go.mod.
CURRENT_CLI = "3.277.0"


def shellcheck():
    return program(Package("shellcheck", "0.11.0", ("shellcheck",), oldest=(0, 9)))


def kuberay_operator():
    assert module_version(KUBERAY) == f"v{KUBERAY_OPERATOR.version}", "Raise it in tests/tools/pods/go.mod."
    return go_program(KUBERAY)


def current_pulumi():
    """A folder for PATH with a current CLI, and the pinned release's Python language host."""
    folder = cache_dir() / "tests" / f"pulumi-{CURRENT_CLI}"
    stamp = f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{CURRENT_CLI}"
    go_build(
        ROOT / "tests/tools/pulumi", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", folder / "pulumi", stamp
    )
    for name in PULUMI.programs[1:]:
        with suppress(FileExistsError):
            (folder / name).symlink_to(program(PULUMI, name))
    return folder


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
