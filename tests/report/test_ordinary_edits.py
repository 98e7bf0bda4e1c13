"""False alarms: everyday edits that lose nothing must not need `--allow-destroy`."""

import pytest

from gpuyard.cli.report.markdown import ALL_CLEAR, markdown
from gpuyard.components.machine.programs import ensure
from gpuyard.config.pins.programs import HELM
from support.paths import full_mirror
from support.report import GONE, edited, report_on
from support.stacks import sandbox

BASE = sandbox(
    monitoring={"enabled": True},
    dashboard={"enabled": True},
    tenants={"nlp": {"gpus": 1}},
    charts={"app": {"chart": "oci://registry.example.com/headlamp", "version": "0.45.0", "namespace": "app"}},
)
GRAFANA, PROMETHEUS = "monitoring.values.grafana", "monitoring.values.prometheus.prometheusSpec"
LIMITS = {"limits": {"memory": "4Gi"}}
EDITS = [
    {"pools.a100": {"count": 1, "gpu": {"count": 8}}},
    {"pools.l4": GONE},
    {"pools.cpu.count": 3},
    {"pools.l4.gpu.timeSlicing": 4},
    {"pools.l4.taints": ["team=a:NoSchedule"]},
    {"gpu.values.gfd.enabled": False},
    {"ray.enabled": True},
    {"monitoring.retentionDays": 90},
    {"monitoring.storageGiB": 100},
    {"monitoring.alerts.slack": "https://hooks.example.com/a"},
    {"monitoring.exporter.enabled": False},
    {"monitoring.values.defaultRules.rules.etcd": False},
    {"monitoring.values.nodeExporter.enabled": False},
    {"monitoring.values.alertmanager.config.route.repeat_interval": "1h"},
    {f"{PROMETHEUS}.resources": LIMITS},
    {f"{PROMETHEUS}.scrapeInterval": "15s"},
    {f"{PROMETHEUS}.remoteWrite": [{"url": "https://metrics.example.com"}]},
    {f"{GRAFANA}.plugins": ["grafana-clock-panel"]},
    {f"{GRAFANA}.ingress": {"enabled": True, "hosts": ["grafana.example.com"]}},
    {f"{GRAFANA}.image.tag": "13.2.1"},
    {f"{GRAFANA}.persistence.size": "5Gi"},
    {"dashboard.values.replicaCount": 2},
    {"dashboard.values.config.baseURL": "/ui"},
    {"tenants.nlp.gpus": 0},
    {"tenants.nlp.pools": ["l4"]},
    {"tenants.nlp.server": "https://nlp.example.com"},
    {"tenants.nlp.values.controlPlane.statefulSet.resources": LIMITS},
    {"tenants.vision": {"gpus": 0}},
    {"charts.app.values.resources": LIMITS},
    {"charts.app.values.env": [{"name": "MODE", "value": "fast"}]},
    {"charts.app.values.nodeSelector": {"gpuyard.io/pool": "cpu"}},
    {"charts.app.values.image.tag": "v0.45.1"},
]
# Without the chart, nothing tells these from an edit that drops a volume.
NEED_THE_CHART = [
    {"monitoring.values.alertmanager.enabled": False},
    {f"{GRAFANA}.replicas": 2},
    {"charts.app.values.config.baseURL": "/ui"},
    {"charts.app": GONE},
]


def name(edit):
    return ",".join(edit)


def assert_quiet(base, edit):
    report = report_on(base, edited(base, edit))
    assert report.diff.changed and not report.destroys and not report.refusals, list(map(str, report.hazards))
    return report


@pytest.mark.parametrize("edit", EDITS, ids=name)
def test_with_no_chart_at_hand(edit):
    report = assert_quiet(BASE, edit)
    # With the last GPU pool go the namespaces of the device plugin and the check, unseen.
    assert (ALL_CLEAR in markdown(report)) == (edit != {"pools.l4": GONE})


@pytest.mark.parametrize("edit", NEED_THE_CHART, ids=name)
def test_what_needs_the_chart_is_unknown_without_it(edit):
    assert [hazard.kind for hazard in report_on(BASE, edited(BASE, edit)).hazards][:1] == ["unknown"]


@pytest.mark.upstream
@pytest.mark.parametrize("edit", [*EDITS, *NEED_THE_CHART], ids=name)
def test_with_the_published_charts(edit):
    ensure(HELM)
    assert_quiet(BASE | {"mirror": str(full_mirror("kube-prometheus-stack-*", "vcluster-*"))}, edit)


def test_another_mirror_has_the_same_charts():
    assert_quiet(BASE, {"mirror": "oci://mirror.example.com/charts"})
