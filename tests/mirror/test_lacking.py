"""What `doctor` finds a mirror to lack: real skopeo against a stand-in registry, and a real web server."""

import functools
import hashlib
import http.server
import json
import threading
from base64 import b64encode
from contextlib import contextmanager

import pytest

from gpuyard.cli.mirroring import filling
from gpuyard.cli.mirroring.lacking import checks, lacking_images
from gpuyard.components import Concern, Download, Failure, Target, parse
from gpuyard.components.preflight import Needs
from gpuyard.config.hosts.sources import Registry

MANIFEST = json.dumps({"schemaVersion": 2, "manifests": []}).encode()
DIGEST = f"sha256:{hashlib.sha256(MANIFEST).hexdigest()}"


@contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class StandInRegistry(http.server.BaseHTTPRequestHandler):
    held = ("/v2/", "/v2/team/library/busybox/manifests/1", f"/v2/team/a/b/manifests/{DIGEST}")

    def do_GET(self):
        signed_in = self.headers["Authorization"] == f"Basic {b64encode(b'me:planted').decode()}"
        status = 401 if not signed_in else 200 if self.path in self.held else 404
        code = {401: "UNAUTHORIZED", 404: "MANIFEST_UNKNOWN"}.get(status)
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header(
            "Content-Type", "application/json" if code else "application/vnd.oci.image.index.v1+json"
        )
        self.end_headers()
        self.wfile.write(json.dumps({"errors": [{"code": code}]}).encode() if code else MANIFEST)


@pytest.mark.contract
def test_missing_images_are_named_and_a_refusal_is_not_taken_for_one():
    there = ["docker.io/library/busybox:1", f"quay.io/a/b:2@{DIGEST}"]
    with serving(StandInRegistry) as address:

        def ask(names, password="planted", **every):
            mirrored = Registry(mirrors=[f"http://{address}/v2/team"], **every)
            return lacking_images(names, {"*": mirrored, address: Registry(username="me", password=password)})

        assert ask(there) == "all 2 are there"
        with pytest.raises(Failure, match=r"1 of 3 are missing.*\nghcr.io/absent:1$"):
            ask([*there, "ghcr.io/absent:1"], fallback=False)
        with pytest.raises(Concern, match="1 of 1 are missing"):
            ask(["ghcr.io/absent:1"])
        with pytest.raises(Concern, match="does not tell this machine"):
            ask(there, password="wrong")


def test_a_download_is_fetched_once_and_then_found_in_the_copy(tmp_path, monkeypatch):
    (tmp_path / "origin/v1").mkdir(parents=True)
    (tmp_path / "origin/v1/k3s").write_text("program")
    monkeypatch.delenv("GPUYARD_OFFLINE")
    with serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)) as address:

        class Hosts(Target):
            @classmethod
            def artifacts(cls, stack):
                yield Download(f"http://{address}/origin/v1/k3s", "cluster.downloads.k3s", "v1/k3s")
                yield Download(f"http://{address}/apt", "cluster.downloads.toolkit")

        cluster = {"target": "k3s", "ssh": {"user": "ubuntu", "privateKeyPath": "key"}}
        cluster["downloads"] = {"k3s": f"http://{address}/copy/downloads/k3s"}
        stack = parse({"cluster": cluster, "pools": {"all": {"role": "server", "hosts": ["192.0.2.1"]}}})
        needs = Needs(stack, Hosts, ())
        (check,) = checks(needs)
        with pytest.raises(Failure, match="v1/k3s: 404"):
            check.run()
        assert list(filling.downloads(needs, tmp_path / "copy")) == []
        assert check.run() == "all 1 are there"
        assert (tmp_path / "copy/downloads/k3s/v1/k3s").read_text() == "program"
