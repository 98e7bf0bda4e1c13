"""Stand-ins for what cannot run on a sandbox: a vCluster's pod, the way to it, and Cluster API."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from pathlib import Path

STAND_IN_TEMPLATE = """
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: "{{ .Release.Name }}"}
spec:
  selector: {matchLabels: &labels {app: vcluster, release: "{{ .Release.Name }}"}}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: syncer, image: stand-in, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: "vc-{{ .Release.Name }}"}
data: {config: KUBECONFIG}
"""


def stand_in_mirror(data_mirror, folder, inner):
    """The data mirror, with a vcluster chart whose pod "writes" the kubeconfig of the sandbox `inner`."""
    shutil.copytree(data_mirror, folder)
    (chart,) = folder.glob("vcluster-*")
    written = inner.kubeconfig_path.read_text().replace(inner.kube().server, "https://localhost:8443")
    (chart / "templates").mkdir()
    text = STAND_IN_TEMPLATE.replace("KUBECONFIG", b64encode(written.encode()).decode())
    (chart / "templates/stand-in.yaml").write_text(text)
    return folder


def stand_in_kubectl(folder, inner):
    """A PATH whose `kubectl port-forward` leads to the sandbox `inner`. Its calls go to `folder/calls`."""
    folder.mkdir(exist_ok=True)
    command = shlex.join([sys.executable, "-P", __file__, inner.kube().server.rpartition(":")[2]])
    (folder / "kubectl").write_text(
        '#!/bin/sh\n[ "$1" = version ] && exec echo "Client Version: v1.34.3"\n'
        f'echo "$$ $*" >> {shlex.quote(str(folder / "calls"))}\nexec {command} "$@"\n'
    )
    (folder / "kubectl").chmod(0o755)
    return folder


def _forward(target_port, *arguments):
    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    local, remote = arguments[-1].split(":")
    server = socket.create_server(("127.0.0.1", int(local or 0)))
    print(f"Forwarding from 127.0.0.1:{server.getsockname()[1]} -> {remote}", flush=True)
    while True:
        ends = server.accept()[0], socket.create_connection(("127.0.0.1", int(target_port)))
        for pair in (ends, ends[::-1]):
            threading.Thread(target=pump, args=pair, daemon=True).start()


def install_stand_in_cluster_crd(kube):
    from gpuyard.components.crds import CRDS

    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "cluster.x-k8s.io",
        "names": {"kind": "Cluster", "plural": "clusters"},
        "scope": "Namespaced",
        "versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}],
    }
    kube.create(CRDS, {"metadata": {"name": "clusters.cluster.x-k8s.io"}, "spec": spec})


class StandInClusterApi:
    """Reports providers as ready, and treats a VCluster as provider v0.2.2 does, claim deletion included."""

    def __init__(self, plane, chart):
        self.kube, self.kubeconfig, self.chart = plane.kube(), str(plane.kubeconfig_path), str(chart)

    @contextmanager
    def running(self):
        from gpuyard.components.kube import KubeError

        def loop():
            while not stop.wait(1):
                with suppress(KubeError):
                    self._reconcile()

        stop, thread = threading.Event(), threading.Thread(target=loop)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _each(self, api, plural):
        for found in self.kube.items(f"/apis/{api}/{plural}"):
            meta = found["metadata"]
            yield found, f"/apis/{api}/namespaces/{meta['namespace']}/{plural}/{meta['name']}"

    def _reconcile(self):
        ready = {"type": "Ready", "status": "True", "reason": "StandIn", "message": ""}
        ready["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        for plural in ("coreproviders", "infrastructureproviders"):
            for provider, path in self._each("operator.cluster.x-k8s.io/v1alpha2", plural):
                if "status" not in provider:
                    self.kube.patch(f"{path}/status", {"status": {"conditions": [ready]}})
        for vcluster, path in self._each("infrastructure.cluster.x-k8s.io/v1alpha1", "vclusters"):
            self._vcluster(vcluster, path)

    def _vcluster(self, vcluster, path):
        from gpuyard.components.helm.charts import helm

        meta = vcluster["metadata"]
        name, namespace = meta["name"], meta["namespace"]
        where = ("--kubeconfig", self.kubeconfig, "--namespace", namespace)
        if "deletionTimestamp" in meta:
            helm("uninstall", name, "--ignore-not-found", *where)
            self.kube.delete(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/data-{name}-0")
            self.kube.patch(path, {"metadata": {"finalizers": None}})
        elif vcluster.get("status", {}).get("observedGeneration") != meta["generation"]:
            self.kube.patch(path, {"metadata": {"finalizers": ["vcluster.loft.sh/cleanup"]}})
            with tempfile.TemporaryDirectory() as scratch:
                values = Path(scratch, "values.yaml")
                values.write_text(vcluster["spec"]["helmRelease"]["values"])
                helm("upgrade", "--install", name, self.chart, "--values", os.fspath(values), *where)
            self.kube.patch(f"{path}/status", {"status": {"observedGeneration": meta["generation"]}})


if __name__ == "__main__":
    _forward(*sys.argv[1:])
