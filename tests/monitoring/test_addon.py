"""The settings, and the resources that they make."""

import json
import re

import pytest
import yaml

from gpuyard.components.addons.monitoring.values import alert_routing
from gpuyard.components.helm.releases import merge
from gpuyard.config import load_file, parse
from support import chart_data, upstream
from support.metrics import prometheus_tool
from support.paths import STACKS
from support.stacks import planned, problems, sandbox

STACK, EXPORTER = "kube-prometheus-stack", "dcgm-exporter"
ON = {"enabled": True}
# Their keys are the sub-charts' own, which the test on the full chart covers.
SUB_CHARTS = ("grafana", "kube-state-metrics", "prometheus-node-exporter")


def monitored(settings=None, **sections):
    return planned(sandbox(monitoring=ON | (settings or {}), **sections))


def values_of(graph, release=STACK):
    return graph.releases[release].inputs["values"]


def monitors(graph):
    specs = [monitor.inputs["spec"] for monitor in graph.all("PodMonitor")]
    return sorted(
        (*spec["selector"]["matchLabels"].values(), *spec["namespaceSelector"].get("matchNames", ["*"]))
        for spec in specs
    )


def test_it_is_off_unless_asked_for():
    graph = planned(sandbox(monitoring={"retentionDays": 3}))
    assert not [resource for resource in graph.plan.resources if "monitoring" in resource.name]
    assert any("has settings but is off" in warning for warning in graph.plan.warnings)


@pytest.mark.contract
def test_the_values_are_the_charts_own_keys():
    graph = monitored()
    upstream.check_values(STACK, values_of(graph), free_form=SUB_CHARTS)
    # The chart copies its `securityContext` whole into the container.
    upstream.check_values(EXPORTER, values_of(graph, EXPORTER), free_form=["securityContext.privileged"])


@pytest.mark.contract
def test_the_rules_and_the_dashboard_read_only_fields_that_dcgm_has():
    graph = monitored()
    ours = json.dumps([graph.one("PrometheusRule").inputs, graph.one("ConfigMap").inputs])
    used = set(re.findall(r"DCGM_FI_\w+", ours))
    assert used
    assert used <= set(re.findall(r"DCGM_FI_\w+", (chart_data.folder(EXPORTER) / "values.yaml").read_text()))


@pytest.mark.parametrize(
    ("gpu", "exporter", "installed", "scraped"),
    [
        ("device-plugin", None, True, [(EXPORTER, "monitoring")]),
        ("operator", None, False, [("nvidia-dcgm-exporter", "gpu-operator")]),
        ("none", None, False, [(EXPORTER, "*"), ("nvidia-dcgm-exporter", "*")]),
        ("none", True, True, [(EXPORTER, "monitoring")]),
        ("device-plugin", False, False, [(EXPORTER, "*"), ("nvidia-dcgm-exporter", "*")]),
    ],
)
def test_there_is_one_exporter_and_it_is_scraped(gpu, exporter, installed, scraped):
    graph = monitored({"exporter": {"enabled": exporter}}, gpu={"stack": gpu})
    assert (EXPORTER in graph.releases, monitors(graph)) == (installed, scraped)


def test_the_exporter_goes_where_dcgm_runs():
    pools = {
        "cpu": {},
        "edge": {"gpu": {"model": "jetson"}},
        "lab": {"gpu": {}, "taints": ["team=ml:NoExecute"]},
    }
    graph = monitored(pools=pools, cluster={"target": "existing", "runtimeClass": "nvidia"})
    values = values_of(graph, EXPORTER)
    required = values["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert [term["matchExpressions"][0]["values"] for term in required["nodeSelectorTerms"]] == [["lab"]]
    assert {"team", "nvidia.com/gpu"} <= {toleration["key"] for toleration in values["tolerations"]}
    assert values["runtimeClassName"] == "nvidia"
    # The API refuses the first without the second, which the chart turns off.
    assert values["securityContext"] == {"privileged": True, "allowPrivilegeEscalation": True}
    assert any("Jetson" in warning and "edge" in warning for warning in graph.plan.warnings)


def test_a_cluster_with_no_gpus_gets_only_prometheus():
    graph = monitored(pools={"cpu": {}}, ray=ON)
    assert (graph.all("PrometheusRule"), graph.all("ConfigMap")) == ([], [])
    assert EXPORTER not in graph.releases
    assert monitors(graph) == [("yes", "ray")]
    assert "dashboards" not in values_of(graph)["grafana"]["grafana.ini"]


def test_order():
    graph = monitored()
    release, crds = graph.releases[STACK], graph.one("ChartCrds", "main-monitoring")
    for earlier in (
        crds,
        graph.releases["local-path-provisioner"],
        graph.one("v1:Secret"),
        graph.one("ConfigMap"),
    ):
        assert graph.waits_for(release, earlier)
    assert graph.waits_for(graph.releases[EXPORTER], graph.releases["nvidia-device-plugin"])
    assert all(
        graph.waits_for(later, crds) for later in graph.all("PodMonitor") + graph.all("PrometheusRule")
    )


@pytest.mark.parametrize(
    ("settings", "storage", "size", "warned"),
    [({}, None, "20Gi", False), ({"storageGiB": 0}, False, None, False), ({}, False, None, True)],
)
def test_no_volume_is_claimed_that_nothing_would_give(settings, storage, size, warned):
    graph = monitored(settings, storage={"enabled": storage})
    values = values_of(graph)
    claim = values["prometheus"]["prometheusSpec"].get("storageSpec")
    assert (claim and claim["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"]) == size
    assert values["grafana"]["persistence"]["enabled"] == bool(size)
    assert any("no default StorageClass" in warning for warning in graph.plan.warnings) == warned


@pytest.mark.parametrize(
    ("grafana", "kept"),
    [
        ({}, True),
        ({"persistence": {"annotations": {"a": "b"}}}, True),
        ({"persistence": {"type": "sts"}}, False),
    ],
)
def test_helm_is_told_to_keep_grafanas_claim_unless_it_is_a_template(grafana, kept):
    persistence = values_of(monitored({"values": {"grafana": grafana}}))["grafana"]["persistence"]
    assert (persistence.get("annotations", {}).get("helm.sh/resource-policy") == "keep") == kept


def test_users_values_and_versions_win():
    exporter = {"version": "4.9.0", "values": {"resources": {"limits": {"memory": "2Gi"}}}}
    graph = monitored({"values": {"grafana": {"replicas": 2}}, "exporter": exporter})
    assert values_of(graph)["grafana"].keys() >= {"replicas", "admin"}
    assert values_of(graph, EXPORTER)["resources"]["limits"] == {"cpu": "1", "memory": "2Gi"}
    assert graph.releases[EXPORTER].inputs["version"] == "4.9.0"


def test_no_secret_is_shown():
    graph = monitored(
        {"alerts": {"slack": "https://chat.example.com/T0KEN", "webhook": "http://pager/T0KEN"}}
    )
    assert "T0KEN" not in repr(graph.plan)
    assert graph.plan.outputs["grafanaPassword"] == "[secret]"
    assert graph.one("v1:Secret").inputs["stringData"] == "[secret]"
    assert (
        values_of(graph)["alertmanager"]["config"]["receivers"][1]["slack_configs"][0]["api_url"]
        == "[secret]"
    )


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=GpuLost severity=critical source=gpuyard", "team"),
        ("alertname=GpuIdle severity=warning source=gpuyard", "team"),
        ("alertname=KubePersistentVolumeFillingUp severity=critical", "team"),
        ("alertname=GpuNodeUnused severity=info source=gpuyard", "null"),
        ("alertname=KubeJobFailed severity=warning", "null"),
        ("alertname=Watchdog severity=none", "null"),
    ],
)
@pytest.mark.contract
def test_alertmanager_sends_people_what_needs_them(tmp_path, labels, receiver):
    ours = alert_routing(slack="https://chat.example.com/hook", webhook="https://pager.example.com/hook")
    config = tmp_path / "alertmanager.yaml"
    config.write_text(
        yaml.safe_dump(merge(upstream.load(STACK, "values.yaml")["alertmanager"]["config"], ours))
    )
    answer = prometheus_tool("amtool", "config", "routes", "test", f"--config.file={config}", *labels.split())
    assert answer.strip() == receiver


def test_a_pasted_address_loses_its_newline():
    stack = parse(sandbox(monitoring=ON | {"alerts": {"slack": " https://chat.example.com/hook\r\n"}}))
    assert stack.monitoring.alerts.slack.get_secret_value() == "https://chat.example.com/hook"


@pytest.mark.parametrize(
    ("settings", "key", "cure"),
    [
        ({"alerts": {"slack": "chat.example.com/T0KEN"}}, "alerts.slack", "starting with https://"),
        ({"alerts": {"webhook": "https://pager/T0KEN now"}}, "alerts.webhook", "no spaces"),
        ({"alerts": {"webhook": "https://[pager/T0KEN"}}, "alerts.webhook", "whole address"),
        ({"alerts": {"idleMinutes": 2}}, "alerts.idleMinutes", "15"),
        ({"storageGiB": 1}, "storageGiB", "at least 5"),
        ({"exporter": ON}, "exporter.enabled", "its own exporter"),
    ],
)
def test_bad_settings(settings, key, cure):
    found = problems(sandbox(monitoring=ON | settings, gpu={"stack": "operator"}))
    assert list(found) == [f"gpuyard:monitoring.{key}"]
    assert cure in found[f"gpuyard:monitoring.{key}"]
    assert "T0KEN" not in repr(found)


def test_the_acceptance_stack():
    graph = planned(load_file(STACKS / "eks-platform.yaml"))
    assert graph.plan.outputs["open"]["grafana"]["url"] == "http://localhost:3000"
    assert monitors(graph) == [("nvidia-dcgm-exporter", "gpu-operator"), ("yes", "ray")]
    assert "storageSpec" in values_of(graph)["prometheus"]["prometheusSpec"]
