"""A loopback port that leads to a pod or Service, kept by `kubectl port-forward`."""

import re
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING

from ...config.pins.programs import KUBECTL
from ...config.problems import Failure
from ..machine.places import write_private
from ..machine.programs import program

if TYPE_CHECKING:
    import requests

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
REQUEST_SECONDS = 60


@dataclass
class Forward:
    process: subprocess.Popen[str]
    port: int = 0
    # Set once it listens, or has ended.
    settled: Event = field(default_factory=Event)
    # Its last lines that were no routine.
    messages: deque[str] = field(default_factory=lambda: deque(maxlen=3))

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def listen(self) -> None:
        """Read kubectl's output. It prints a line for every connection, and stops once nobody reads them."""
        for line in self.process.stdout or ():
            if match := re.match(r"Forwarding from [\d.]+:(\d+)", line):
                self.port = int(match[1])
                self.settled.set()
            elif not line.startswith("Handling connection"):
                self.messages.append(line.strip())
        self.settled.set()


@contextmanager
def port_forward(
    kubeconfig: str, namespace: str, target: str, remote: int, port: int = 0
) -> Iterator[Forward]:
    """Forward to `service/NAME` or `pod/NAME`. Port 0 takes any that is free."""
    with tempfile.TemporaryDirectory(prefix="gpuyard-") as scratch:
        write_private(file := Path(scratch, "kubeconfig"), kubeconfig)
        command = [str(program(KUBECTL)), "port-forward", f"--address={LOOPBACK}", f"--kubeconfig={file}"]
        command += [f"--cache-dir={scratch}", f"--namespace={namespace}", target, f"{port or ''}:{remote}"]
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # Ctrl-C must leave the way open for whatever cleans up through it.
            start_new_session=True,
        ) as process:
            forward = Forward(process)
            reader = Thread(target=forward.listen, daemon=True)
            try:
                reader.start()
                forward.settled.wait(START_SECONDS)
                # kubectl has read it by now, and needs it no more.
                file.unlink()
                if not forward.port:
                    said = " ".join(forward.messages) or "no answer"
                    raise Failure(f"kubectl could not forward to {target} in {namespace}: {said}")
                yield forward
            finally:
                process.kill()
                reader.join(5)


def loopback_session() -> "requests.Session":
    """A session that ignores proxy settings and .netrc, which would send a token elsewhere or replace it."""
    import requests

    session = requests.Session()
    session.trust_env = False
    return session
