"""The plan of a stack file: what its project's program registers when it is run on that file, offline."""

import ast
import json
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config import Stack, StackError
from ..config.credentials import hide_text
from ..config.files import StackFile, read_file, substituted
from ..config.project import Project

if TYPE_CHECKING:
    from .planning import Plan

STOCK_PROGRAM = "from gpuyard.components.program import main\n\nmain()\n"
# The modules that the last own program imported from its folder.
_imported: set[str] = set()


@dataclass(frozen=True)
class StackPlan:
    name: str
    file: StackFile
    stack: Stack
    plan: "Plan"
    # Why the project's own program is not in the plan, which is then of the stack file alone.
    program_not_run: str | None = None
    # The project's own program, where that was run.
    program: Path | None = None


def plan_file(path: Path, *, named: bool = False, version_of: Path | None = None) -> StackPlan:
    """Raises `StackError`. `version_of` is the file whose old version this is, and lends its project.

    `named` gives the plan the project's and the stack's real names, of which default names are made.
    """
    current = version_of or path
    name, home = current.stem.removeprefix("Pulumi."), Project.of(current)
    project = Project.of(path) or home
    own = project if project and _has_own_program(project) else None
    file = read_file(path, may_lack_config=bool(own), project=project)
    file = file.as_old() if version_of else file
    names = {"project": home.name, "stack": name} if home and home.name and (named or own) else {}
    excuse = None
    if own:
        try:
            stacks, plan = _run_program(own, name, file, names)
            first = stacks[0] if stacks else file.stack()
            return StackPlan(name, file, first, _noted(plan, file, stacks), program=own.program.resolve())
        except (Exception, SystemExit) as error:
            if isinstance(cause := error if isinstance(error, StackError) else error.__context__, StackError):
                raise cause from None
            excuse = _excuse(own, error)
    stack = file.stack()
    from .planning import record
    from .program import deploy

    # As under Pulumi, relative paths start at the project's folder.
    with chdir(file.folder if file.project else Path()):
        plan = _noted(record(lambda: deploy(stack), **names), file, [stack])  # type: ignore[arg-type]
    plan.warnings[:0] = [excuse] if excuse else []
    return StackPlan(name, file, stack, plan, excuse)


def _has_own_program(project: Project) -> bool:
    try:
        return ast.dump(ast.parse(project.program.read_bytes())) != ast.dump(ast.parse(STOCK_PROGRAM))
    except OSError:
        return False
    except (SyntaxError, ValueError):
        return True


def _run_program(
    project: Project, name: str, file: StackFile, names: dict[str, Any]
) -> tuple[list[Stack], "Plan"]:
    """The stack of each `Platform` that the program makes, and its plan."""
    import pulumi

    from .planning import record
    from .platform import Platform

    stacks: list[Stack] = []

    def note(args: pulumi.ResourceTransformationArgs) -> None:
        if isinstance(args.resource, Platform):
            stacks.append(args.resource.stack)

    def full(key: object) -> str:
        return f"{project.name}:{key}" if key in file.own else str(key)

    def program() -> None:
        given = {full(key): value for key, value in (file.own | file.config).items()}
        config = {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
        pulumi.runtime.set_all_config(config, [full(path[0]) for path in file.ciphertexts])
        pulumi.runtime.register_stack_transformation(note)
        runpy.run_path(str(project.program), run_name="__main__")

    with substituted(project.stack_file(name), file), _inside(project.program.parent):
        return stacks, record(program, **names)


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """Run as Pulumi does: in the program's folder, with its modules and not those of another version."""
    for name in _imported:
        sys.modules.pop(name, None)
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        with chdir(folder), redirect_stdout(sys.stderr):
            yield
    finally:
        _imported.clear()
        for name in sys.modules.keys() - before:
            top, source = name.partition(".")[0], getattr(sys.modules[name], "__file__", None) or ""
            if source.startswith((f"{folder / top}/", f"{folder / top}.py")):
                _imported.update((name, top))


def _excuse(project: Project, error: BaseException) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(project.program)
    ]
    where = f" at line {frames[-1].lineno}" if frames else ""
    said = hide_text(f"{type(error).__name__}: {error}".splitlines()[0]).rstrip(".")
    return (
        f"{project.program.name} was not run to its end: offline, it stops{where} ({said}). This plan is of "
        "the stack file alone, without what the program adds or changes. `gpuyard report` previews it all."
    )


def _noted(plan: "Plan", file: StackFile, stacks: list[Stack]) -> "Plan":
    if file.environment:
        plan.warnings.append("The stack's ESC environment is not opened offline, so its config is left out.")
    if len(stacks) > 1:
        plan.warnings.append(
            f"The program makes {len(stacks)} platforms. Pools and cost are the first one's."
        )
    if not stacks:
        plan.warnings.append("The program makes no platform, so nothing in the stack file is deployed.")
    return plan
