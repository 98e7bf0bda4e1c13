"""What the `existing` target makes of a cluster, and how the client reaches one."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pulumi
import pytest
import yaml

from gpuyard.components import Platform
from gpuyard.components.kube import Kube
from gpuyard.components.machine.places import process_dir
from gpuyard.components.planning import record


class StandInProviders(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return args.name, args.inputs

    def call(self, args):
        raise AssertionError(args.token)


@pytest.fixture
def serve():
    """A stand-in API server that has a version and nothing else. Gives its kubeconfig."""
    servers = []

    def start(version):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200 if self.path == "/version" else 404)
                self.end_headers()
                self.wfile.write(json.dumps({"gitVersion": version}).encode())

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return yaml.safe_dump(
            {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
                "clusters": [
                    {"name": "c", "cluster": {"server": f"http://127.0.0.1:{servers[-1].server_port}"}}
                ],
                "users": [{"name": "c", "user": {"token": version}}],
            }
        )

    yield start
    for server in servers:
        server.shutdown()


@pytest.mark.parametrize(
    ("version", "minor", "runtime_class", "cni_folder"),
    [
        ("v1.35.2", "1.35", None, "/opt/cni/bin"),
        ("v1.34.13+k3s1", "1.34", "nvidia", "/var/lib/rancher/k3s/data/cni"),
        ("v1.35.1-gke.100", "1.35", None, "/home/kubernetes/bin"),
        ("v1.30.0", "1.36", None, "/opt/cni/bin"),
    ],
)
def test_the_record_follows_the_cluster(serve, version, minor, runtime_class, cni_folder):
    off = {"enabled": False}
    cluster = {"target": "existing", "kubeconfig": serve(version), "context": "c"}
    stack, made = {"cluster": cluster, "pools": {"cpu": {}}, "storage": off, "metricsServer": off}, []
    plan = record(lambda: made.append(Platform("p", stack).cluster), answers=StandInProviders())
    assert (made[0].version, made[0].gpu.runtime_class, made[0].cni.bin_dir) == (
        minor,
        runtime_class,
        cni_folder,
    )
    assert any("not made for" in warning for warning in plan.warnings) == (version == "v1.30.0")


def test_a_cluster_on_this_machine_is_not_reached_through_the_proxy(serve, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, yaml.safe_load(serve("the proxy"))["clusters"][0]["cluster"]["server"])
    assert Kube(serve("v1.36.0")).get("/version") == {"gitVersion": "v1.36.0"}


def test_keys_that_a_killed_process_left_are_cleared_away(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUYARD_CACHE", str(tmp_path))
    neighbours = process_dir.__wrapped__().parent
    for pid in (2**22 + 1, os.getppid()):
        (neighbours / str(pid)).mkdir()
    (in_a_container := tmp_path / "processes/namespace-1" / str(2**22 + 1)).mkdir(parents=True)
    own = process_dir.__wrapped__()
    assert {int(folder.name) for folder in own.parent.iterdir()} == {os.getpid(), os.getppid()}
    assert in_a_container.exists()
