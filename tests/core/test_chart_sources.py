import functools
import http.server
import socket
import subprocess
import threading

import pytest

from gpuyard.components.helm.charts import ChartSource, Location, helm
from gpuyard.config.pins import charts
from support.paths import GPUYARD
from support.stacks import planned, sandbox


@pytest.mark.parametrize(
    ("mirror", "chart", "location"),
    [
        (None, charts.HEADLAMP, Location("headlamp", "0.45.0", charts.HEADLAMP.repository)),
        (None, charts.CERT_MANAGER, Location("oci://quay.io/jetstack/charts/cert-manager", "v1.21.1")),
        ("oci://example.com/c", charts.HEADLAMP, Location("oci://example.com/c/headlamp", "0.45.0")),
        (
            "https://example.com",
            charts.CERT_MANAGER,
            Location("cert-manager", "v1.21.1", "https://example.com"),
        ),
        ("charts", charts.HEADLAMP, Location("./charts/headlamp-0.45.0.tgz", "0.45.0")),
    ],
)
def test_where_a_chart_comes_from(mirror, chart, location):
    assert ChartSource(mirror).locate(chart) == location


def test_a_mirror_replaces_every_source():
    graph = planned(
        sandbox(mirror="oci://example.com/c/", ray={"enabled": True}, dashboard={"enabled": True})
    )
    for resource in [*graph.releases.values(), graph.one("ChartCrds")]:
        assert resource.inputs["chart"].startswith("oci://example.com/c/")
        assert "repositoryOpts" not in resource.inputs


def test_a_folder_must_have_the_very_version(tmp_path):
    (tmp_path / "headlamp").mkdir()
    (tmp_path / "headlamp/Chart.yaml").write_text("version: 0.45.0")
    older = charts.HEADLAMP.at("0.44.0")
    assert ChartSource(str(tmp_path)).unavailable([charts.HEADLAMP, older]) == {
        older: f"{tmp_path} has no headlamp-0.44.0.tgz"
    }


@pytest.fixture
def repository(tmp_path, data_mirror):
    """A chart repository on loopback, with two of the charts."""
    served = tmp_path / "served"
    for chart in (charts.METRICS_SERVER, charts.LOCAL_PATH):
        helm("package", str(data_mirror / f"{chart.name}-{chart.version}"), "--destination", str(served))
    helm("repo", "index", str(served))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_source_that_does_not_answer_is_told_from_one_that_does(repository):
    assert ChartSource(repository).unavailable([charts.METRICS_SERVER]) == {}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert ChartSource(dead).unavailable([charts.HEADLAMP]) == {
            charts.HEADLAMP: f"{dead} does not answer"
        }


def test_the_mirror_command_fills_a_folder_and_names_what_it_could_not_get(tmp_path, repository):
    def mirror(more=""):
        stack = "config:\n  gpuyard:cluster: {target: sandbox}\n  gpuyard:pools: {cpu: {}}\n"
        (tmp_path / "stack.yaml").write_text(stack + more)
        command = [GPUYARD, "mirror", "filled", "--for", "stack.yaml", "--from", repository]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert mirror().returncode == 0
    assert ChartSource(str(tmp_path / "filled")).unavailable([charts.METRICS_SERVER, charts.LOCAL_PATH]) == {}
    second = mirror("  gpuyard:dashboard: {enabled: true}\n")
    assert (second.returncode, second.stdout) == (1, "[1/1] headlamp 0.45.0\n")
    assert "headlamp 0.45.0: " in second.stderr
