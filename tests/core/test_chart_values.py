"""Every Helm value that the core add-ons set, against the pinned charts' own data."""

import pytest

from gpuyard.components.addons.gpu.values import device_plugin_values, operator_values
from gpuyard.components.cluster import GpuSupply
from gpuyard.config import parse
from gpuyard.config.pins import charts
from support import chart_data
from support.stacks import planned, sandbox
from support.upstream import check_values, load, unknown_keys

pytestmark = pytest.mark.contract

POOLS = {"cpu": {}, "sliced": {"gpu": {"timeSlicing": 2}, "taints": ["a=b"]}}


@pytest.mark.parametrize("stack", ["device-plugin", "operator"])
def test_what_a_stack_sets(stack):
    config = sandbox(pools=POOLS, gpu={"stack": stack}, ray={"enabled": True}, dashboard={"enabled": True})
    releases = planned(config).releases.values()
    assert len(releases) == 5
    for release in releases:
        check_values(release.inputs["chart"].rpartition("/")[2], release.inputs["values"])


def test_what_other_clusters_make_the_gpu_stacks_set():
    pools = parse(sandbox(pools=POOLS)).layout
    supply = GpuSupply(False, False, "nvidia", "volume-mounts", True, "/run/c.sock", "/etc/c.toml")
    check_values("nvidia-device-plugin", device_plugin_values(pools, supply))
    check_values("gpu-operator", operator_values(pools, supply))


def test_a_misspelt_key_fails():
    values = {"daemonsets": {"toleration": []}, "drivr": {"enabled": False}}
    assert unknown_keys("gpu-operator", values) == ["daemonsets.toleration", "drivr"]


@pytest.mark.parametrize("chart", charts.ALL, ids=str)
def test_the_data_is_that_of_the_pinned_chart(chart):
    data = chart_data.folder(chart.name)
    if (data / "SOURCE.txt").exists():
        assert chart.repository in (data / "SOURCE.txt").read_text()
    else:
        assert load(chart.name, "Chart.yaml")["version"] == chart.version
