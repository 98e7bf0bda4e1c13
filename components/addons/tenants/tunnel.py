"""A way into a tenant for the length of one step."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

import yaml

from ....config.problems import Failure
from ...kube import Kube
from ...kube.forwarding import port_forward
from ...machine.places import write_private
from .access import API_PORT, pod_of, tenant_config
from .home import namespace_of


@contextmanager
def tunnel(host_kubeconfig: str, tenant: str) -> Iterator[Path]:
    """Yields the tenant's kubeconfig, in a private folder that the caller may use too."""
    connect = partial(port_forward, host_kubeconfig, namespace_of(tenant), f"pod/{pod_of(tenant)}", API_PORT)
    closed = Event()
    with tempfile.TemporaryDirectory() as scratch, connect() as first:

        def keep_open() -> None:
            """kubectl gives up on the whole tunnel when one connection through it is reset."""
            while not closed.wait(0.2):
                if first.process.poll() is not None:
                    with suppress(Failure), connect(first.port) as again:
                        while again.process.poll() is None and not closed.wait(0.2):
                            pass

        keeper = Thread(target=keep_open, daemon=True)
        keeper.start()
        try:
            config = tenant_config(Kube(host_kubeconfig), tenant, f"https://127.0.0.1:{first.port}")
            if config is None:
                raise Failure(f"Tenant {tenant} has no kubeconfig on the host. Restart its pod.")
            write_private(file := Path(scratch, "tenant"), yaml.safe_dump(config))
            yield file
        finally:
            closed.set()
            keeper.join()
