"""The scripts, with their values.

A script travels on stdin and its verb in the command. Pulumi quotes a failed command whole, and this keeps
the message readable.
"""

import shlex
from importlib.resources import files

from ....config import Stack
from ....config.pins import hosts as host_pins
from ....config.pins import kind as pins
from ....config.targets.kind import KindCluster, Worker, workers
from .shape import Shape

# Read whole before it runs, so that no child can swallow the rest of it.
RUNNER = ("bash", "-c", 'eval "$(cat)"', "gpuyard")


def command(*arguments: str) -> str:
    return shlex.join([*RUNNER, *arguments])


def host_script(stack: Stack) -> str:
    cards = sorted({card for worker in workers(stack) for card in worker.cards})
    return _script(
        "host",
        minor=stack.cluster.version,
        cards=" ".join(map(str, cards)),
        oldest_toolkit=host_pins.OLDEST_SAFE_TOOLKIT,
    )


def cluster_script(shape: Shape, kind: str) -> str:
    """The script that makes and deletes the cluster. `kind` is the program's path, or empty to find one."""
    return _script(
        "cluster",
        config=shape.config(),
        kind=kind,
        oldest_kind=".".join(map(str, (*pins.KIND.oldest, 0))),
        kind_url=f"{shape.settings.downloads.kind}/{pins.KIND_RELEASE}",
        **{f"sha256_{arch}": digest for arch, digest in pins.KIND_SHA256.items()},
    )


def access_script() -> str:
    """The kubeconfig's script. It has no common part, since any edit leaves that unknown in a preview."""
    return f"set -euo pipefail\n{_text('access')}"


def worker_script(settings: KindCluster, worker: Worker) -> str:
    return _script(
        "worker",
        cards=" ".join(map(str, worker.cards)),
        toolkit=host_pins.TOOLKIT,
        toolkit_url=settings.downloads.toolkit,
        node_script=_text("node"),
        cards_script=_text("cards"),
    )


def _script(name: str, /, **values: str) -> str:
    assignments = "".join(f"{key}={shlex.quote(value)}\n" for key, value in values.items())
    return assignments + _text("common") + _text(name)


def _text(name: str) -> str:
    return files(__package__).joinpath(f"scripts/{name}.sh").read_text()
