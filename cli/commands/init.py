"""`init`: a new Pulumi project, or one more stack in it."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from ...config import targets
from ...config.problems import Failure, did_you_mean
from .schema import schema_text

TEMPLATES = Path(__file__).parent.parent / "templates"
PROGRAM = "from gpuyard.components.program import main\n\nmain()\n"
# The `connect` outputs save kubeconfigs in the project.
IGNORED = (b"kubeconfig", b"*.kubeconfig", b".gpuyard/", b".venv/", b"__pycache__/")


def init(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write it.")] = Path(),
    target: Annotated[str, typer.Option("--target", "-t", help=f"One of: {', '.join(targets.NAMES)}.")] = (
        "sandbox"
    ),
    stack: Annotated[str, typer.Option("--stack", "-s", help="The NAME of Pulumi.NAME.yaml.")] = "dev",
) -> None:
    """Write a project with a short, commented stack, or add a stack to one. It overwrites nothing."""
    target = target.strip().lower()
    if target not in targets.NAMES:
        raise typer.BadParameter(
            f"Not a target. {did_you_mean(target, targets.NAMES)}", param_hint="--target"
        )
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", stack):
        raise typer.BadParameter("Use up to 100 letters, digits, '-', '_' and '.'.", param_hint="--stack")
    stack_file, adding = f"Pulumi.{stack}.yaml", _is_project(folder)
    files = {} if adding else {"Pulumi.yaml": _project_file(folder), "__main__.py": PROGRAM}
    files[stack_file] = (TEMPLATES / f"{target}.yaml").read_text()
    if not (adding and (folder / "stack.schema.json").exists()):
        files["stack.schema.json"] = schema_text()
    if taken := [file for file in files if (folder / file).exists()]:
        cure = (
            "Name a new stack: `--stack NAME`." if adding else "Name an empty folder: `gpuyard init FOLDER`."
        )
        raise Failure(f"{folder} already has {', '.join(taken)}. {cure}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            (folder / file).write_text(content)
        _ignore_in_git(folder / ".gitignore")
    except OSError as error:
        raise Failure(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f"Wrote {', '.join(files)} in {folder.resolve()}.\n{_next_steps(target, stack)}")


def _ignore_in_git(file: Path) -> None:
    had = file.read_bytes() if file.exists() else b""
    if missing := [pattern + b"\n" for pattern in IGNORED if pattern not in had.split()]:
        with file.open("ab") as stream:
            stream.writelines([b"\n", *missing] if had and not had.endswith(b"\n") else missing)


def _is_project(folder: Path) -> bool:
    """Someone else's Pulumi project is not one: its program would ignore the stack."""
    program = folder / "__main__.py"
    return (folder / "Pulumi.yaml").exists() and program.is_file() and b"gpuyard" in program.read_bytes()


def _project_file(folder: Path) -> str:
    home = folder.resolve()
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", home.name).strip("-.")[:100] or "gpuyard"
    runtime: dict[str, object] = {"name": "python"}
    if sys.prefix != sys.base_prefix:
        venv = Path(sys.prefix)
        runtime["options"] = {
            "virtualenv": str(venv.relative_to(home) if venv.is_relative_to(home) else venv)
        }
    return yaml.safe_dump({"name": name, "runtime": runtime})


def _next_steps(target: str, stack: str) -> str:
    if target == "sandbox":
        return f"Run `gpuyard up{'' if stack == 'dev' else f' -s {stack}'}` there."
    steps = {
        f"gpuyard rehearse Pulumi.{stack}.yaml": "do the pods fit?",
        f"gpuyard doctor -s {stack}": "are programs, credentials and machines in order?",
        f"pulumi stack init {stack}": "once, after `pulumi login`",
        f"pulumi up -s {stack}": "make the cluster",
        f"gpuyard verify -s {stack}": "does it work?",
    }
    width = max(map(len, steps))
    lines = [f"  {command:{width}}  # {purpose}" for command, purpose in steps.items()]
    return "\n".join([f"Edit Pulumi.{stack}.yaml, and then run there:", *lines])


COMMANDS = {"init": init}
