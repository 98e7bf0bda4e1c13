"""`doctor`: would `up` get stuck on something that can be known now?"""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..options import AsJson, DeployedStack


def doctor(
    file: Annotated[Path | None, typer.Argument(help="A Pulumi.<stack>.yaml, in place of --stack.")] = None,
    stack: DeployedStack = None,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds that a check may take.")] = 180,
    as_json: AsJson = False,
) -> None:
    """Before `up`: check programs, charts, credentials, quotas and hosts. It changes nothing.

    Exits 1 if a check fails, and 2 if the stack is invalid.
    """
    from ..checkup import machine
    from ..checkup.stack import CheckedStack
    from ..deployed import only_stack, project_folder, stack_file
    from ..findings import Findings

    project = project_folder(file.absolute().parent if file else Path.cwd())
    name = stack or (file.stem.removeprefix("Pulumi.") if file else only_stack(project))
    file = file.absolute() if file else stack_file(project, name)
    # Relative paths in a stack start where Pulumi runs its program.
    os.chdir(project)
    checked = CheckedStack.read(file, project, name)
    target = checked.stack.cluster.target
    findings = Findings(as_json)
    findings.run([*machine.checks(project, checked.stack.cluster.simulated), *checked.checks()], timeout)
    findings.finish(stack=name, target=target)
    raise typer.Exit(0 if findings.ok else 1)


COMMANDS = {"doctor": doctor}
