"""`init`: a new Pulumi project, or one more stack in it."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from ...components.stack_plan import STOCK_PROGRAM
from ...config import targets
from ...config.problems import Failure, did_you_mean
from .sandbox import StackName
from .schema import schema_text

TEMPLATES = Path(__file__).parent.parent / "templates"
GITHUB = TEMPLATES.with_name("github")
# The `connect` outputs save kubeconfigs in the project.
IGNORED = (b"kubeconfig", b"*.kubeconfig", b".gpuyard/", b".venv/", b"__pycache__/")


def init(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write it.")] = Path(),
    target: Annotated[str, typer.Option("--target", "-t", help=f"One of: {', '.join(targets.NAMES)}.")] = (
        "sandbox"
    ),
    stack: StackName = "dev",
    workflows: Annotated[
        bool, typer.Option("--workflows", help="Add GitHub workflows that report on and deploy changes.")
    ] = False,
) -> None:
    """Write a project with a short, commented stack, or add a stack to one. It overwrites nothing."""
    from ..requirements import requirement_files

    target = target.strip().lower()
    if target not in targets.NAMES:
        raise typer.BadParameter(
            f"Not a target. {did_you_mean(target, targets.NAMES)}", param_hint="--target"
        )
    stack_file, adding = f"Pulumi.{stack}.yaml", _is_project(folder)
    files = {} if adding else {"Pulumi.yaml": _project_file(folder), "__main__.py": STOCK_PROGRAM.encode()}
    if not (
        adding and workflows and any(folder.glob("Pulumi.*.yaml")) and (stack, target) == ("dev", "sandbox")
    ):
        files[stack_file] = (TEMPLATES / f"{target}.yaml").read_bytes()
    if not (adding and (folder / "stack.schema.json").exists()):
        files["stack.schema.json"] = schema_text().encode()
    if not (folder / "requirements.txt").exists() and (workflows or not adding):
        files |= requirement_files()
    elif not adding and b"gpuyard" not in (folder / "requirements.txt").read_bytes():
        print("Add gpuyard to your requirements.txt, which is left as it is.")
    if workflows:
        files |= _workflow_files()
    if taken := [file for file in files if (folder / file).exists()]:
        cure = (
            "Name a new stack: `--stack NAME`."
            if adding and stack_file in taken
            else "Move those away."
            if adding
            else "Name an empty folder: `gpuyard init FOLDER`."
        )
        raise Failure(f"{folder} already has {', '.join(taken)}. {cure}")
    try:
        for file, content in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(content)
        _ignore_in_git(folder / ".gitignore")
    except OSError as error:
        raise Failure(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(
        f"Wrote {', '.join(dict.fromkeys(file.partition('/')[0] for file in files))} in {folder.resolve()}."
    )
    if stack_file in files:
        print(_next_steps(target, stack))


def _workflow_files() -> dict[str, bytes]:
    """gpuyard's own, but for its tests. They install the project's requirements."""
    tests = ("test.yml", "live.yml")
    found = [file for file in sorted(GITHUB.rglob("*.*")) if file.suffix != ".pyc" and file.name not in tests]
    return {
        f".github/{file.relative_to(GITHUB)}": file.read_bytes().replace(
            b"--editable .", b"--requirement requirements.txt"
        )
        for file in found
    }


def _ignore_in_git(file: Path) -> None:
    had = file.read_bytes() if file.exists() else b""
    if missing := [pattern + b"\n" for pattern in IGNORED if pattern not in had.split()]:
        with file.open("ab") as stream:
            stream.writelines([b"\n", *missing] if had and not had.endswith(b"\n") else missing)


def _is_project(folder: Path) -> bool:
    """Someone else's Pulumi project is not one: its program would ignore the stack."""
    program = folder / "__main__.py"
    return (folder / "Pulumi.yaml").exists() and program.is_file() and b"gpuyard" in program.read_bytes()


def _project_file(folder: Path) -> bytes:
    """It names the virtual environment only if that is inside. Else Pulumi takes the active one."""
    home = folder.resolve()
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", home.name).strip("-.")[:100] or "gpuyard"
    runtime: dict[str, object] = {"name": "python"}
    if sys.prefix != sys.base_prefix and (venv := Path(sys.prefix).resolve()).parent == home:
        runtime["options"] = {"virtualenv": venv.name}
    return yaml.safe_dump({"name": name, "runtime": runtime}).encode()


def _next_steps(target: str, stack: str) -> str:
    if target == "sandbox":
        return f"Run `gpuyard up{'' if stack == 'dev' else f' -s {stack}'}` there."
    steps = {
        f"gpuyard rehearse Pulumi.{stack}.yaml": "do the pods fit?",
        f"gpuyard doctor -s {stack}": "are programs, credentials and machines in order?",
        'eval "$(gpuyard env)"': "put pulumi and kubectl on PATH",
        f"pulumi stack init {stack}": "once, after `pulumi login`",
        f"pulumi up -s {stack}": "make the cluster",
        f"gpuyard verify -s {stack}": "does it work?",
    }
    width = max(map(len, steps))
    lines = [f"  {command:{width}}  # {purpose}" for command, purpose in steps.items()]
    return "\n".join([f"Edit Pulumi.{stack}.yaml, and then run there:", *lines])


COMMANDS = {"init": init}
