"""The real engine and API server: on upstream's CRDs, and on the full charts where a mirror has them."""

import base64
import json

import pytest

from gpuyard.components.crds import CRDS
from gpuyard.components.kube import label_selector, wait_for
from support.clusters import make_namespace, pool_of
from support.paths import full_mirror

pytestmark = pytest.mark.engine

OURS = "/apis/monitoring.coreos.com/v1/namespaces/monitoring"
CORE = "/api/v1/namespaces/monitoring"
HOOK = "https://chat.example.com/T0KEN"


def configure(project, mirror, **settings):
    pools = {"cpu": {"count": 1}, "l4": {"count": 1, "gpu": {}}, "spare": {"min": 0, "max": 2, "gpu": {}}}
    stack = {"cluster": {"target": "sandbox"}, "pools": pools, "gpu": {"check": {"enabled": False}}}
    project.configure(stack | {"mirror": str(mirror), "monitoring": {"enabled": True, **settings}})
    project.set_secret("gpuyard:monitoring.alerts.slack", HOOK)


def secret(kube, name, key):
    return base64.b64decode(kube.get(f"{CORE}/secrets/{name}")["data"][key]).decode()


def test_our_objects_fit_the_real_crds_and_stay_put(project, data_mirror):
    configure(project, data_mirror)
    log = project.up().output
    outputs, kube = project.outputs(), project.kube()

    password = outputs["grafanaPassword"]
    assert secret(kube, "grafana-admin", "admin-password") == password
    stored = log + project.state()
    assert password not in stored
    assert "T0KEN" not in stored
    # The server drops a field that its CRD lacks.
    sent = {
        one["id"]: one["inputs"]["spec"] for one in project.resources() if "monitoring.coreos" in one["type"]
    }
    live = kube.items(f"{OURS}/podmonitors") + kube.items(f"{OURS}/prometheusrules")
    assert len(live) == 2
    assert {f"monitoring/{one['metadata']['name']}": one["spec"] for one in live} == sent
    assert project.changes() == []


def test_someone_elses_monitoring_is_left_alone(project, plane, data_mirror):
    kube = plane.kube()
    make_namespace(kube, "monitoring")
    cluster = {"target": "existing", "kubeconfig": str(plane.kubeconfig_path)}
    stack = {"cluster": cluster, "pools": {"cpu": {}}, "monitoring": {"enabled": True}}
    result = project.configure(stack | {"mirror": str(data_mirror)}).run("up", "--yes", check=False)
    assert result.returncode
    assert "gpuyard:monitoring.enabled: The cluster already has a namespace" in result.output
    assert "Traceback" not in result.output
    assert kube.items(CRDS) == []
    assert kube.get("/api/v1/namespaces/local-path-storage") is None


@pytest.mark.upstream
def test_the_full_charts(project):
    mirror = full_mirror(
        "kube-prometheus-stack-*", "dcgm-exporter-*", "nvidia-device-plugin-*", "local-path-*"
    )
    configure(project, mirror)
    project.up()
    outputs, kube = project.outputs(), project.kube()

    check_endpoints(kube, outputs["open"])
    check_exporter(kube)
    check_prometheus(kube)
    check_grafana(kube)
    assert HOOK in secret(kube, "alertmanager-kube-prometheus-stack-alertmanager", "alertmanager.yaml")
    assert "T0KEN" not in project.state()
    assert project.changes() == []

    configure(project, mirror, retentionDays=30, alerts={"idleMinutes": 45})
    project.up()
    assert kube.items(f"{OURS}/prometheuses")[0]["spec"]["retention"] == "30d"
    assert project.outputs()["grafanaPassword"] == outputs["grafanaPassword"]

    configure(project, mirror, enabled=False)
    project.up()
    assert kube.get(CORE) is None
    project.destroy()


def pods(kube, labels):
    return kube.items(f"{CORE}/pods", labelSelector=label_selector(labels))


def check_endpoints(kube, endpoints):
    assert endpoints.keys() == {"grafana", "prometheus", "alertmanager"}
    for endpoint in endpoints.values():
        service = kube.get(f"{CORE}/services/{endpoint['service']}")["spec"]
        assert endpoint["port"] in [port["port"] for port in service["ports"]]
    assert {service["spec"]["type"] for service in kube.items(f"{CORE}/services")} == {"ClusterIP"}
    assert not [pod for pod in kube.items(f"{CORE}/pods") if pod["spec"].get("hostNetwork")]


def check_exporter(kube):
    monitor = kube.get(f"{OURS}/podmonitors/gpuyard-dcgm")["spec"]
    (pod,) = wait_for(lambda: pods(kube, monitor["selector"]["matchLabels"]), 60)
    assert pool_of(kube, pod) == "l4"
    assert monitor["podMetricsEndpoints"][0]["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    (state,) = pods(kube, {"app.kubernetes.io/name": "kube-state-metrics"})
    assert "--metric-labels-allowlist=nodes=[gpuyard.io/pool]" in state["spec"]["containers"][0]["args"]
    assert len(pods(kube, {"app.kubernetes.io/name": "prometheus-node-exporter"})) == 2


def check_prometheus(kube):
    spec = kube.items(f"{OURS}/prometheuses")[0]["spec"]
    assert (spec["podMonitorSelector"], spec["ruleSelector"]) == ({}, {})
    assert "matchLabels" not in spec["serviceMonitorSelector"]
    assert spec["storage"]["volumeClaimTemplate"]["spec"]["resources"]["requests"] == {"storage": "20Gi"}
    (policy,) = kube.items("/apis/networking.k8s.io/v1/namespaces/monitoring/networkpolicies")
    (guarded,) = policy["spec"]["podSelector"]["matchExpressions"]
    for name in ("prometheus", "alertmanager"):
        service = kube.get(f"{CORE}/services/kube-prometheus-stack-{name}")
        assert service["spec"]["selector"][guarded["key"]] in guarded["values"]


def check_grafana(kube):
    (pod,) = pods(kube, {"app.kubernetes.io/name": "grafana"})
    assert pool_of(kube, pod) == "cpu"
    env = {
        container["name"]: {
            pair["name"]: pair.get("value") or pair.get("valueFrom") for pair in container["env"]
        }
        for container in pod["spec"]["containers"]
    }
    assert env["grafana"]["GF_SECURITY_ADMIN_PASSWORD"]["secretKeyRef"]["name"] == "grafana-admin"
    sidecar, ours = env["grafana-sc-dashboard"], kube.get(f"{CORE}/configmaps/gpuyard-dashboard")
    assert sidecar["NAMESPACE"] == "monitoring"
    assert ours["metadata"]["labels"][sidecar["LABEL"]] == sidecar["LABEL_VALUE"]
    (file,) = ours["data"]
    assert f"= {sidecar['FOLDER']}/{file}" in kube.get(f"{CORE}/configmaps/grafana")["data"]["grafana.ini"]
    assert kube.get(f"{CORE}/persistentvolumeclaims/grafana")["status"]["phase"] == "Bound"
    assert "grafana" not in json.dumps(kube.items("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"))
