"""Getting, verifying and rendering upstream's files."""

import functools
import http.server
import shutil
import threading
from dataclasses import replace

import pytest

from gpuyard.components.addons.kubeflow import Kubeflow, builds, chart, layers, sources
from gpuyard.components.addons.kubeflow.builds import Build, Remote
from gpuyard.components.helm.charts import ChartSource
from gpuyard.config import parse
from gpuyard.config.pins.kubeflow import KUBEFLOW, Source
from gpuyard.config.problems import Failure
from support import kubeflow
from support.stand_ins.kubeflow_source import folder_of, layer_of, obj, publish

FILES = folder_of([obj("ConfigMap", "one")])
REMOTE = "https://github.com/example/other/layer?ref=v1"


@pytest.fixture
def web(tmp_path):
    """The address of a loopback server for the mirror folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_only_the_pinned_folders_count(tmp_path):
    source = publish(tmp_path, FILES)
    sources.pack(source, FILES | {"README.md": b"x", "layers/x": b"x"}, tmp_path / source.archive)
    assert sources.fetch(source, ChartSource(str(tmp_path))) == FILES


@pytest.mark.parametrize("change", [{"layer/objects.yaml": b"kind: Other"}, {"layer/more.yaml": b""}])
def test_other_content_is_refused(tmp_path, change):
    source = publish(tmp_path, FILES)
    sources.pack(source, FILES | change, tmp_path / source.archive)
    with pytest.raises(Failure, match=f"{source.digest} is pinned") as raised:
        sources.fetch(source, ChartSource(str(tmp_path)))
    assert not isinstance(raised.value, sources.Unreachable)


@pytest.mark.parametrize("spoil", [lambda whole: whole[:100], lambda whole: b"<html>Sign in</html>"])
def test_a_broken_download_is_named(tmp_path, spoil):
    source = publish(tmp_path, FILES)
    archive = tmp_path / source.archive
    archive.write_bytes(spoil(archive.read_bytes()))
    with pytest.raises(Failure, match=f"{source.archive}.*download it again"):
        sources.fetch(source, ChartSource(str(tmp_path)))


def test_a_web_mirror_serves_the_archives(tmp_path, web):
    source = publish(tmp_path / "mirror", FILES)
    assert sources.fetch(source, ChartSource(web)) == FILES
    with pytest.raises(sources.Unreachable, match="status 404"):
        sources.fetch(replace(source, commit="1" * 40), ChartSource(web))


def test_filling_a_mirror_downloads_once(tmp_path, web, monkeypatch):
    source = publish(tmp_path / "mirror", FILES)
    monkeypatch.delenv("GPUYARD_OFFLINE")
    monkeypatch.setattr(Source, "url", property(lambda self: f"{web}/{self.archive}"))
    monkeypatch.setattr(builds, "sources_of", lambda _: [source])
    assert list(Kubeflow.fill_mirror(None, tmp_path)) == [tmp_path / source.archive]
    assert list(Kubeflow.fill_mirror(None, tmp_path)) == []
    assert sources.fetch(source, ChartSource(str(tmp_path))) == FILES


def test_trainer_alone_needs_no_argo():
    chosen = layers.layers_for(parse(kubeflow.stack(components=["trainer"], users=[])).kubeflow)
    needed = builds.sources_of(build for layer in chosen for build in layer.builds)
    assert [source.name for source in needed] == ["community-distribution", "jobset"]


@pytest.mark.contract
def test_a_missing_source_is_reported_with_the_reason(machine):
    stack = parse(kubeflow.stack())
    assert Kubeflow.unavailable(stack, ChartSource()) == {KUBEFLOW: "GPUYARD_OFFLINE is set"}
    assert "has no argo-workflows-" in Kubeflow.unavailable(stack, ChartSource(str(machine)))[KUBEFLOW]


@pytest.mark.contract
def test_a_remote_base_comes_from_its_verified_copy(machine):
    mirror = ChartSource(str(machine / "mirror"))
    other = publish(machine / "mirror", folder_of([obj("ConfigMap", "two")]), "other")
    source = publish(machine / "mirror", folder_of([obj("ConfigMap", "one")], REMOTE))
    remote = Remote("layer/kustomization.yaml", REMOTE, other, "layer")
    build = Build(source, "layer", (remote,))
    builds.prepare([build], mirror)
    assert {found["metadata"]["name"] for found in build.objects()} == {"one", "two"}
    with pytest.raises(Failure, match="does not name"):
        builds.prepare([Build(source, "layer", (replace(remote, address=f"{REMOTE}.1"),))], mirror)


@pytest.mark.contract
def test_a_warm_cache_needs_no_source_and_no_kustomize(machine, monkeypatch):
    layer = layer_of(machine, [obj("ConfigMap", "one")])
    first = chart.write(layer)
    shutil.rmtree(machine / "mirror")
    shutil.rmtree(".gpuyard")
    monkeypatch.delattr(builds.subprocess, "run")
    builds.prepare(layer.builds, ChartSource())
    assert chart.write(layer) == first
