"""A way into a tenant for the length of one step."""

import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ....config.pins.programs import KUBECTL
from ....config.problems import Failure
from ...kube import Kube, wait_for
from ...machine.places import write_private
from ...machine.programs import program
from .access import API_PORT, pod_of, tenant_config
from .home import namespace_of

OPEN_SECONDS = 120


@contextmanager
def tunnel(host_kubeconfig: str, tenant: str) -> Iterator[Path]:
    """Yields the tenant's kubeconfig, in a private folder that the caller may use too."""
    with tempfile.TemporaryDirectory() as scratch:
        forward = _Forward(Path(scratch), tenant)
        write_private(forward.folder / "host", host_kubeconfig)
        try:
            config = tenant_config(Kube(host_kubeconfig), tenant, f"https://127.0.0.1:{forward.open()}")
            if config is None:
                raise Failure(f"Tenant {tenant} has no kubeconfig on the host. Restart its pod.")
            write_private(forward.folder / "tenant", yaml.safe_dump(config))
            yield forward.folder / "tenant"
        finally:
            forward.close()


@dataclass
class _Forward:
    folder: Path
    tenant: str
    _process: subprocess.Popen[bytes] | None = None
    _closed: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def open(self) -> str:
        process, log = self._start(""), self.folder / "log"

        def port() -> re.Match[str] | None:
            return re.search(r"Forwarding from 127\.0\.0\.1:(\d+) ", log.read_text())

        wait_for(lambda: port() or process.poll() is not None, OPEN_SECONDS, 0.1)
        if not (found := port()):
            raise Failure(f"No tunnel to tenant {self.tenant}: {log.read_text().strip() or 'no answer'}")
        threading.Thread(target=self._keep_open, args=(found[1],), daemon=True).start()
        return found[1]

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        if self._process:
            self._process.kill()
            self._process.wait()

    def _keep_open(self, port: str) -> None:
        """kubectl gives up on the whole tunnel when one connection through it is reset."""
        while not self._closed.wait(0.2):
            with self._lock:
                if self._process and self._process.poll() is not None and not self._closed.is_set():
                    self._start(port)

    def _start(self, port: str) -> subprocess.Popen[bytes]:
        command = [
            *(str(program(KUBECTL)), "port-forward", "--kubeconfig", str(self.folder / "host")),
            *("--cache-dir", str(self.folder / "cache"), "--address", "127.0.0.1"),
            *("--namespace", namespace_of(self.tenant), f"pod/{pod_of(self.tenant)}", f"{port}:{API_PORT}"),
        ]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self._process
