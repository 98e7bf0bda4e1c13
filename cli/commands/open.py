"""`open`: reach a web page of the cluster on a loopback port."""

import shlex
import socket
import time
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from ...config.problems import Failure, did_you_mean
from ..options import DeployedStack

if TYPE_CHECKING:
    from ..deployed import Deployed

RETRY_SECONDS, GIVE_UP_SECONDS = 2, 300


def open_page(
    page: Annotated[str, typer.Argument(help="A page that the stack's `open` output lists, such as ray.")],
    stack: DeployedStack = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port on this machine. 0 takes any free one.")
    ] = None,
    browser: Annotated[bool, typer.Option("--browser", help="Also open it in your browser.")] = False,
) -> None:
    """Forward a loopback port to a page of the cluster, and show how to sign in. Ctrl-C ends it."""
    from ...components.machine import interrupts
    from ..deployed import Deployed

    deployed = Deployed.read(stack)
    page = page.strip().lower()
    endpoint = _endpoint(deployed, page)
    if deployed.simulated:
        raise Failure(f"Stack {deployed.name} is a sandbox. Its pods are not executed, so no page is served.")
    if url := deployed.public_url(page):
        print(f"It is also served at {url}. Where the sign-in fails on this port, use that address.")
    try:
        with interrupts.like_ctrl_c():
            _serve(deployed, endpoint, _local_port(endpoint, port), browser)
    except KeyboardInterrupt:
        print("Closed.")


def _endpoint(stack: "Deployed", page: str) -> dict[str, Any]:
    if page in stack.endpoints:
        return stack.endpoints[page]
    from ...components.registry import addons_of

    sections = {name: kind.section or kind.key for kind in addons_of(stack.settings) for name in kind.pages}
    if page not in sections:
        raise typer.BadParameter(did_you_mean(page, sorted({*sections, *stack.endpoints})), param_hint="PAGE")
    raise Failure(
        f"Stack {stack.name} has no {page}. Set gpuyard:{sections[page]}.enabled to true and run `up`. "
        f"It has: {', '.join(sorted(stack.endpoints)) or 'no page'}."
    )


def _local_port(endpoint: dict[str, Any], asked: int | None) -> int:
    from ...components.kube.forwarding import LOOPBACK

    port = (urlsplit(endpoint["url"]).port or 0) if asked is None else asked
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Failure(f"Port {port} of this machine: {cause}. Choose another with --port.") from None
    return port


def _serve(stack: "Deployed", endpoint: dict[str, Any], port: int, browser: bool) -> None:
    """kubectl ends when its pod goes or the connection drops, so it is started again."""
    from ..toolchain import say

    lost_at: float | None = None
    while True:
        try:
            with stack.forwarded(endpoint, port) as forward:
                port = forward.port
                if lost_at is None:
                    _announce(stack, endpoint, f"http://localhost:{port}", browser)
                else:
                    say("Connected again.")
                forward.process.wait()
            say("The connection was lost. Trying again.")
            lost_at = time.monotonic()
        except Failure:
            if lost_at is None or time.monotonic() - lost_at > GIVE_UP_SECONDS:
                raise
        time.sleep(RETRY_SECONDS)


def _announce(stack: "Deployed", endpoint: dict[str, Any], url: str, browser: bool) -> None:
    lines = [f"Open {url}", "To sign in:", f"  {endpoint['signIn']}"]
    if "kubectl " in endpoint["signIn"] and "connect" in stack.outputs:
        lines += [f"If kubectl is not on stack {stack.name} yet:", f"  {stack.outputs['connect']}"]
    # Those commands would otherwise read whichever stack Pulumi has selected.
    text = "\n".join(lines).replace(
        "pulumi stack output", f"pulumi stack output -s {shlex.quote(stack.name)}"
    )
    print(f"{text}\nCtrl-C closes it.", flush=True)
    if browser:
        typer.launch(url)


COMMANDS = {"open": open_page}
