"""`verify`: does the cluster that `up` made really work?"""

from dataclasses import replace
from typing import Annotated

import typer

from ...config.problems import did_you_mean
from ..options import AsJson, DeployedStack


def verify(
    stack: DeployedStack = None,
    scale: Annotated[
        bool, typer.Option("--scale", help="Wake each empty pool, and time it up and back. Nodes cost money.")
    ] = False,
    pool: Annotated[
        list[str] | None, typer.Option(help="Run checks on this pool only. May be given again.")
    ] = None,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds that a check may take.")] = 900,
    scale_timeout: Annotated[
        int, typer.Option(min=1, help="Seconds that a pool may take to wake, and again to empty.")
    ] = 1800,
    as_json: AsJson = False,
) -> None:
    """After `up`: check nodes, GPUs, CUDA, and each add-on at work. Exits 1 if one fails."""
    from ...components.machine import interrupts
    from ..deployed import Deployed
    from ..findings import Findings
    from ..verification.run import Verification

    deployed = replace(Deployed.read(stack), seconds=timeout)
    names = [each.name for each in deployed.pools]
    for name in pool or ():
        if name not in names:
            raise typer.BadParameter(f"No pool `{name}`. {did_you_mean(name, names)}", param_hint="--pool")
    chosen = [each for each in deployed.pools if each.name in (pool or names)]
    findings = Findings(as_json)
    with interrupts.like_ctrl_c():
        Verification(deployed, chosen, findings, scale_timeout if scale else None).run()
    findings.finish(stack=deployed.name, simulated=deployed.simulated)
    if deployed.simulated and not as_json:
        print("This is a sandbox: pods were scheduled, and nothing was executed.")
    raise typer.Exit(0 if findings.ok else 1)


COMMANDS = {"verify": verify}
