"""Everything that `pulumi up` needs on this machine, and the environment that puts it to use."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from ..components import mode
from ..components.machine.places import cache_dir
from ..components.machine.programs import ensure, program, version_of
from ..config.pins import programs
from ..config.problems import Failure

PROVIDER_MODULE = Path(__file__).parent / "plugins" / "kubernetes"
PROVIDER_PROGRAM = programs.KUBERNETES_PROVIDER.programs[0]
SANDBOX_PACKAGES = (
    programs.PULUMI,
    programs.ETCD,
    programs.KUBERNETES_SERVER,
    programs.KUBECTL,
    programs.HELM,
)
DOWNLOAD_SECONDS = 600


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def set_up(report: Callable[[str], object] = say) -> None:
    """Each step is skipped once it is done, so an interrupted set-up goes on where it stopped."""
    steps = len(SANDBOX_PACKAGES) + 1
    for step, package in enumerate(SANDBOX_PACKAGES, 1):
        report(f"[{step}/{steps}] {package.programs[0]}: {ensure(package)}")
    report(f"[{steps}/{steps}] Kubernetes provider: {_ensure_provider()}")


def environment() -> dict[str, str]:
    """This process's environment, with the programs that set-up found or installed first on PATH."""
    wanted = {name: program(package, name) for package in SANDBOX_PACKAGES for name in package.programs}
    if _built_provider().exists() and not _provider_downloaded():
        wanted[PROVIDER_PROGRAM] = _built_provider()
    # Links, because a conda package's folder also holds a Python and other strangers. Each choice of
    # programs has its own folder, so that no run changes them under another.
    links = cache_dir() / "links" / sha256(repr(sorted(wanted.items())).encode()).hexdigest()[:12]
    links.mkdir(parents=True, exist_ok=True)
    for name, path in wanted.items():
        with suppress(FileExistsError):
            (links / name).symlink_to(path)
    return {
        **os.environ,
        "PATH": f"{links}{os.pathsep}{os.environ['PATH']}",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        # For a project that names no virtual environment.
        "PULUMI_PYTHON_CMD": os.environ.get("PULUMI_PYTHON_CMD", sys.executable),
    }


def go_build(module: Path, package: str, output: Path, linker_flags: str = "") -> None:
    """Build from the versions that the module's go.mod and go.sum pin."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{output}.lock"):
        if output.exists():
            return
        partial = output.with_suffix(".partial")
        flags = ["-v", "-mod=readonly", "-trimpath", "-buildvcs=false", f"-ldflags=-s -w {linker_flags}"]
        with subprocess.Popen(
            [program(programs.GO), "build", *flags, "-o", partial, package],
            cwd=module,
            env={**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"},
            stderr=subprocess.PIPE,
            text=True,
        ) as build:
            lines: list[str] = []
            for line in build.stderr or ():
                lines.append(line)
                if len(lines) % 200 == 0:
                    say(f"  building {output.name}: {len(lines)} steps done")
        if build.returncode:
            raise Failure(f"Could not build {output.name}. Run this again to resume.\n{''.join(lines[-15:])}")
        partial.replace(output)


def _built_provider() -> Path:
    return cache_dir() / "plugins" / f"kubernetes-{programs.KUBERNETES_PROVIDER.version}" / PROVIDER_PROGRAM


def _provider_downloaded() -> bool:
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    return (
        home / "plugins" / f"resource-kubernetes-v{version('pulumi-kubernetes')}" / PROVIDER_PROGRAM
    ).exists()


def find_provider() -> str | None:
    """Where the Kubernetes provider comes from, if it is there already."""
    built = _built_provider()
    if _provider_downloaded():
        return "downloaded by Pulumi"
    if (found := shutil.which(PROVIDER_PROGRAM)) and Path(found).resolve() != built.resolve():
        return found
    if version_of(programs.KUBERNETES_PROVIDER, built.parent):
        return f"release {programs.KUBERNETES_PROVIDER.version}, built from its Go module"
    return None


def _ensure_provider() -> str | None:
    if not find_provider() and not _download_provider():
        say("The download cannot be reached. Building the provider, once: about 10 minutes on 2 cores.")
        _built_provider().unlink(missing_ok=True)
        stamp = "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version.Version"
        go_build(
            PROVIDER_MODULE, ".", _built_provider(), f"-X {stamp}=v{programs.KUBERNETES_PROVIDER.version}"
        )
    return find_provider()


def _download_provider() -> bool:
    if mode.offline():
        return False
    say("Downloading the Kubernetes provider.")
    try:
        subprocess.run(
            [
                program(programs.PULUMI),
                "plugin",
                "install",
                "resource",
                "kubernetes",
                version("pulumi-kubernetes"),
            ],
            env={**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"},
            capture_output=True,
            timeout=DOWNLOAD_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return False
    return True
