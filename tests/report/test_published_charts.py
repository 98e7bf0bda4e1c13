"""Verdicts on edits of our own add-ons' values, with the published charts."""

import re

import pytest
import yaml

from gpuyard.components.addons.monitoring.hazards import HAZARDS as MONITORING
from gpuyard.components.addons.tenants.hazards import HAZARDS as TENANTS
from gpuyard.components.changes import paths, values
from gpuyard.components.changes.diff import RELEASE, name_of
from gpuyard.components.helm.charts import helm
from gpuyard.components.helm.releases import merge
from gpuyard.components.helm.render import render_release
from gpuyard.components.kube import wait_for
from gpuyard.components.machine.programs import ensure
from gpuyard.config.pins.programs import HELM
from support.paths import full_mirror
from support.report import assert_verdict, edited, gpuyard, planned_once, report_on

pytestmark = pytest.mark.upstream

GRAFANA, PROMETHEUS = "monitoring.values.grafana", "monitoring.values.prometheus"
DELETING = {f"{PROMETHEUS}.prometheusSpec.persistentVolumeClaimRetentionPolicy.whenDeleted": "Delete"}
VOLUME_CLAIM = "tenants.nlp.values.controlPlane.statefulSet.persistence.volumeClaim"
CASES = [
    ({}, {f"{GRAFANA}.enabled": False}, {"notice": "`monitoring/grafana`. The data is kept"}),
    ({}, {f"{GRAFANA}.persistence.existingClaim": "grafana"}, {"notice": "The data is kept"}),
    ({}, {f"{GRAFANA}.persistence.enabled": False}, {"detached": "`monitoring/grafana` starts empty"}),
    ({}, {f"{GRAFANA}.fullnameOverride": "other"}, {"detached": "`monitoring/grafana` starts empty"}),
    ({}, {f"{GRAFANA}.useStatefulSet": True}, {"detached": "`monitoring/grafana` starts empty"}),
    ({}, {"monitoring.values.fullnameOverride": "other"}, {"detached": "What ran as Prometheus"}),
    ({}, {f"{PROMETHEUS}.prometheusSpec.storageSpec.emptyDir.medium": "Memory"}, {"detached": "Prometheus"}),
    ({}, {f"{PROMETHEUS}.enabled": False}, {"notice": "The volumes are kept"}),
    (DELETING, {f"{PROMETHEUS}.enabled": False}, {"data": "volumes of Prometheus"}),
    ({}, {"monitoring.enabled": False}, {"data": "Deletes the volumes in namespace `monitoring`"}),
    ({}, {f"{VOLUME_CLAIM}.size": "10Gi"}, {"refused": "claim templates of StatefulSet `tenant-nlp/nlp`"}),
]


@pytest.fixture(scope="module")
def base():
    ensure(HELM)
    return {
        "cluster": {"target": "sandbox"},
        "pools": {"cpu": {"count": 1}},
        "mirror": str(full_mirror("kube-prometheus-stack-*", "vcluster-*", "local-path-provisioner-*")),
        "metricsServer": {"enabled": False},
        "monitoring": {"enabled": True},
        "tenants": {"nlp": {"gpus": 0}},
    }


@pytest.mark.parametrize(("deployed", "edit", "expected"), CASES, ids=[",".join(case[1]) for case in CASES])
def test_an_edit(base, deployed, edit, expected):
    old = edited(base, deployed)
    assert_verdict(report_on(old, edited(old, edit)), expected)


@pytest.mark.parametrize(("name", "declared"), [("kube-prometheus-stack", MONITORING), ("nlp", TENANTS)])
def test_no_switch_that_counts_as_harmless_touches_a_volume(base, name, declared):
    (release,) = [r for r in planned_once(base)[1].resources if r.type == RELEASE and name_of(r) == name]
    given = merge(yaml.safe_load(helm("show", "values", release.inputs["chart"])), release.inputs["values"])
    flipped = release.inputs["values"]
    for path, value in paths.leaves(given):
        # Switching on what is off often needs more values than that.
        if value is True and values.is_harmless(path, True, False, declared.harmless_values):
            nested = False
            for key in reversed(path):
                nested = {key: nested}
            flipped = merge(flipped, nested) if all(isinstance(key, str) for key in path) else flipped

    def storage(given):
        objects = render_release(release.inputs | {"values": given}, kubernetes="1.35", download=False)
        return {
            (each["kind"], each["metadata"]["name"], path, str(value))
            for each in objects
            for path, value in paths.leaves(each.get("spec"))
            if each["kind"] == "PersistentVolumeClaim" or re.search("volumeClaim", values.dotted(path))
        }

    assert flipped != release.inputs["values"]
    assert storage(flipped) == storage(release.inputs["values"]) != set()


@pytest.mark.engine
def test_grafanas_volume_survives_being_turned_off_beside_a_secret(base, project):
    def configure(config):
        project.configure({key: value for key, value in config.items() if key != "tenants"})
        project.set_secret("gpuyard:monitoring.alerts.slack", "https://hooks.example.com/planted")
        project.local.file.write_text(project.local.config_file.read_text())

    def claim():
        return kube.get("/api/v1/namespaces/monitoring/persistentvolumeclaims/grafana")

    configure(base)
    project.up()
    kube = project.kube()
    assert wait_for(lambda: claim()["status"]["phase"] == "Bound", 300)
    before = claim()["metadata"]["uid"]

    configure(edited(base, {f"{GRAFANA}.enabled": False}))
    result = gpuyard("report", cwd=project.folder)
    assert result.returncode == 0 and "`monitoring/grafana`. The data is kept" in result.stdout, result
    assert "planted" not in result.stdout + result.stderr
    project.up()
    assert kube.get("/apis/apps/v1/namespaces/monitoring/deployments/grafana") is None
    assert "deletionTimestamp" not in claim()["metadata"]

    configure(base)
    project.up()
    assert claim()["metadata"]["uid"] == before
