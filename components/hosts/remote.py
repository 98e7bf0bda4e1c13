"""The one way that a script is run on a host, shaped around the rules of pulumi-command."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi_command import remote

from . import watchdog
from .machine import Machine
from .scripts import Values, assignments, command

# Attempts come five seconds apart at most. A booting machine refuses them for minutes.
FEW_DIALS, BOOT_DIALS = 8, 130
DIAL_SECONDS = 10


def connection(machine: Machine, *, may_be_booting: bool = False) -> remote.ConnectionArgs:
    dials = BOOT_DIALS if may_be_booting or machine.vm else FEW_DIALS
    # The bastion may be one of the hosts, and so be booting too.
    proxy = remote.ProxyConnectionArgs(**_hop(machine.bastion, dials)) if machine.bastion else None
    return remote.ConnectionArgs(**_hop(machine, dials), proxy=proxy)


def _hop(machine: Machine, dials: int) -> dict[str, Any]:
    return {
        "host": machine.address,
        "port": machine.login.port,
        "user": machine.login.user,
        "private_key": machine.login.private_key,
        "host_key": machine.login.host_key,
        "dial_error_limit": dials,
        "per_dial_timeout": DIAL_SECONDS,
    }


def command_line(name: str, text: str | None, values: Values) -> pulumi.Input[str]:
    """The command, as a plain string wherever it can be, so that a preview shows it."""
    late = {key: value for key, value in values.items() if isinstance(value, pulumi.Output)}
    if not late:
        return command(name, text, values)
    return pulumi.Output.all(**late).apply(lambda known: command(name, text, {**values, **known}))


def secret_stdin(*groups: pulumi.Input[Mapping[str, object]]) -> pulumi.Output[str]:
    """Values for stdin, which no error, log or process list shows."""
    merged = pulumi.Output.all(*groups).apply(
        lambda known: {k: v for group in known for k, v in group.items()}
    )
    return pulumi.Output.secret(merged.apply(lambda values: "\n".join(assignments(values))))


def run(
    name: str,
    machine: Machine,
    opts: pulumi.ResourceOptions,
    *,
    may_be_booting: bool = False,
    **arguments: Any,
) -> remote.Command:
    """An idempotent script. It has no `delete`, so no replacement of it can uninstall a live node."""
    made = remote.Command(
        name,
        connection=connection(machine, may_be_booting=may_be_booting),
        add_previous_output_in_env=False,
        triggers=[machine.vm.id] if machine.vm else None,
        opts=opts,
        **arguments,
    )
    if machine.vm is None and not pulumi.runtime.is_dry_run():
        after: Any = pulumi.Output.from_input(opts.depends_on or [])
        done = after.apply(lambda resources: pulumi.Output.all(*(each.urn for each in resources)))
        pending = watchdog.Pending(machine, name.rpartition("-")[2], may_be_booting)
        watchdog.watch(pending, pulumi.Output.all(done, *arguments.values()), made.urn)
    return made
