"""Checks of this machine: its programs, the project's Python, and Pulumi's backend."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from ...components import mode
from ...components.checks import Check, Concern, Skipped
from ...components.machine.programs import find, version_of
from ...config.pins.programs import HELM, KUBECTL, PULUMI, Package
from ...config.problems import Failure
from .. import toolchain
from ..deployed import workspace


def checks(project: Path, is_sandbox: bool) -> Iterator[Check]:
    for package in toolchain.SANDBOX_PACKAGES if is_sandbox else (PULUMI, KUBECTL, HELM):
        # The user types `pulumi`. gpuyard finds the others itself, and installs them on first use.
        typed = package == PULUMI and not is_sandbox
        yield Check(package.programs[0], partial(_program, package, typed))
    yield Check("Kubernetes provider", _provider)
    yield Check("project", partial(_project, project))
    if not is_sandbox:
        yield Check("Pulumi backend", partial(_backend, project))


def _program(package: Package, typed: bool) -> str:
    name, folder, on_path = package.programs[0], find(package), shutil.which(package.programs[0])
    if folder is None:
        fault = f"{_unsuitable(package, on_path)} Run `gpuyard setup` for {package.version}."
        raise Failure(fault) if typed else Concern(fault)
    found = f"{_dotted(version_of(package, folder))} in {folder}"
    if typed and (on_path is None or Path(on_path).resolve().parent != folder.resolve()):
        raise Concern(f'{_unsuitable(package, on_path)} Run `eval "$(gpuyard env)"` to use {name} {found}.')
    return found


def _unsuitable(package: Package, on_path: str | None) -> str:
    if on_path is None:
        return "It is not on PATH."
    folder = Path(on_path).resolve().parent
    version = version_of(package, folder)
    if version is None:
        return f"{on_path} does not run."
    if version < package.oldest:
        return f"{on_path} is {_dotted(version)}, and gpuyard needs {_dotted(package.oldest)} or later."
    if version >= package.too_new:
        return f"{on_path} is {_dotted(version)}, and gpuyard needs one below {_dotted(package.too_new)}."
    return f"{folder} must also have {', '.join(package.programs[1:])}."


def _dotted(version: tuple[int, int] | None) -> str:
    return ".".join(map(str, version or ()))


def _provider() -> str:
    if found := toolchain.find_provider():
        return found
    if mode.offline():
        raise Concern("It is not here, and GPUYARD_OFFLINE is set. `gpuyard setup` builds it.")
    raise Skipped("Pulumi downloads it at the first `up`")


def _project(project: Path) -> str:
    file = project / "Pulumi.yaml"
    try:
        runtime = yaml.safe_load(file.read_bytes())["runtime"]
        venv = runtime.get("options", {}).get("virtualenv") if isinstance(runtime, dict) else None
    except FileNotFoundError:
        raise Concern(f"{project} has no Pulumi.yaml, which `up` needs. Run `gpuyard init`.") from None
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        raise Failure(
            f"{file} is not a Pulumi project with a `runtime`. Compare it with `gpuyard init`'s."
        ) from None
    if venv and not (project / venv / "bin" / "gpuyard").exists():
        raise Failure(
            f"{file} names the virtualenv {venv}, which has no gpuyard. Install it there, or name another."
        )
    return str(file)


def _backend(project: Path) -> str:
    if find(PULUMI) is None:
        raise Skipped("there is no Pulumi to ask")
    try:
        with workspace(project) as pulumi:
            me = pulumi.who_am_i()
    except Failure as failure:
        raise Failure(f"{failure}\nRun `pulumi login`, or `pulumi login --local` for no account.") from None
    # An address may carry credentials in its query or before its host.
    scheme, _, rest = (me.url or "").partition("?")[0].partition("://")
    return f"{me.user} at {scheme}://{rest.rpartition('@')[2]}"
