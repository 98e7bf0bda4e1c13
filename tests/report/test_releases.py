"""Helm releases, judged by their objects where the chart is at hand, and by their values where it is not."""

import shutil

import pytest

from gpuyard.components.changes import values
from gpuyard.components.machine.programs import ensure
from gpuyard.config.pins.programs import HELM
from support.report import GONE, STATEFUL_CHART, assert_verdict, edited, report_on_files, write_stack

BARE = {
    "cluster": {"target": "sandbox"},
    "pools": {"cpu": {"count": 1}},
    "metricsServer": {"enabled": False},
}
FOLDER = {"chart": "./stateful", "namespace": "team"}
REMOTE = {"chart": "oci://registry.example.com/stateful", "version": "1.0.0", "namespace": "team"}
DATABASE = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "pg"}}
HOOK = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}},
}
UNINSTALL = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "wipe", "annotations": {"helm.sh/hook": "pre-delete"}},
}
STATELESS = {"values.files.wanted": False, "values.db.wanted": False}
SECRET, OTHER_SECRET = {"secure": "v1:one"}, {"secure": "v1:two"}

# What is deployed, the edit or None for the chart's removal, and the verdict.
RENDERED = [
    ({}, {"values.podLabels.team": "ml", "values.db.pods": 2, "values.files.size": "2Gi"}, {}),
    ({}, {"values.files.wanted": False}, {"data": "claim `team/app-app`"}),
    ({"values.password": SECRET}, {"values.files.wanted": False}, {"data": "claim `team/app-app`"}),
    ({}, {"values.files.adopt": "app-app"}, {"data": "claim `team/app-app`"}),
    ({"values.files.spare": True}, {"values.files.adopt": "app-app"}, {"notice": "The data is kept"}),
    ({}, {"values.files.spare": True, "values.suffix": "other"}, {"data": "claim `team/app-app`"}),
    ({"values.files.spare": True}, {"values.suffix": "other"}, {"detached": "`team/app-app` starts empty"}),
    ({}, {"values.db.name": "other"}, {"detached": "StatefulSet `team/app-db` starts empty"}),
    ({"values.db.whenDeleted": "Delete"}, {"values.db.wanted": False}, {"data": "StatefulSet `team/app-db`"}),
    ({"values.annex": True}, {"values.annex": False}, {"data": "namespace `app-annex`"}),
    ({"values.extra": [DATABASE]}, {"values.extra": []}, {"unknown": "Deletes Cluster `pg`"}),
    ({"values.extra": [HOOK]}, {"values.podLabels.team": "ml"}, {"data": "claim `team/hook`"}),
    ({}, {"values.files.size": "500Mi"}, {"refused": "cannot shrink"}),
    ({}, {"values.annex": "perhaps"}, {"refused": "refuses its values"}),
    ({}, {"values.service.type": "NodePort"}, {"access": "Service team/app-app"}),
    ({"values.suffix": SECRET}, {"values.suffix": OTHER_SECRET}, {"unknown": "`suffix` cannot be read"}),
    ({"values.password": SECRET}, {"values.password": OTHER_SECRET}, {}),
    ({}, {"namespace": "other"}, {"data": "claim `team/app-app`", "detached": "StatefulSet"}),
    ({}, None, {"data": "claim `team/app-app`", "notice": "Removes StatefulSet"}),
    (STATELESS, None, {}),
    (STATELESS | {"values.extra": [UNINSTALL]}, None, {"unknown": "uninstall hook `wipe`"}),
]
UNSEEN = [
    ({}, {"values.db.resources.limits.memory": "1Gi", "values.image.tag": "2", "timeoutSeconds": 60}, {}),
    ({}, {"values.files.wanted": False}, {"unknown": "Changes `files.wanted` of Helm release `app`"}),
    ({}, {"version": "2.0.0"}, {"unknown": "Changes the chart"}),
    ({"values.suffix": SECRET}, {"values.suffix": OTHER_SECRET}, {"unknown": "`suffix`"}),
    ({"values.password": SECRET}, {"values.password": OTHER_SECRET}, {}),
    ({}, {"values.ingress.enabled": True}, {"access": "`ingress.enabled`"}),
    ({}, None, {"unknown": "Uninstalls Helm release `app`"}),
]


def report_of(folder, chart, deployed, edit):
    old = edited(chart, deployed)
    new = {"app": edited(old, edit)} if edit else {}
    files = [
        write_stack(folder / f"{n}.yaml", BARE | {"charts": it}) for n, it in enumerate(({"app": old}, new))
    ]
    return report_on_files(*files)


@pytest.mark.contract
@pytest.mark.parametrize(("deployed", "edit", "expected"), RENDERED, ids=lambda value: str(value)[:60])
def test_a_chart_at_hand(deployed, edit, expected, tmp_path):
    ensure(HELM)
    shutil.copytree(STATEFUL_CHART, tmp_path / "stateful")
    assert_verdict(report_of(tmp_path, FOLDER, deployed, edit), expected)


@pytest.mark.contract
def test_a_chart_that_lies_unpacked_in_the_mirror(tmp_path):
    ensure(HELM)
    shutil.copytree(STATEFUL_CHART, tmp_path / "mirror/stateful-1.0.0")
    old = BARE | {"mirror": "mirror", "charts": {"app": REMOTE}}
    new = edited(old, {"charts.app.values.files.wanted": False})
    files = write_stack(tmp_path / "old.yaml", old), write_stack(tmp_path / "new.yaml", new)
    assert_verdict(report_on_files(*files), {"data": "claim `team/app-app`"})


@pytest.mark.contract
def test_a_charts_files_are_compared_where_the_old_project_is_at_hand(tmp_path):
    ensure(HELM)
    for folder in (tmp_path / "old", tmp_path / "new"):
        shutil.copytree(STATEFUL_CHART, folder / "stateful")
        (folder / "Pulumi.yaml").write_text("name: lab\nruntime: python\n")
        write_stack(folder / "Pulumi.dev.yaml", BARE | {"charts": {"app": FOLDER}})
    defaults = tmp_path / "new/stateful/values.yaml"
    defaults.write_text(defaults.read_text().replace("suffix: app", "suffix: other"))
    report = report_on_files(tmp_path / "old/Pulumi.dev.yaml", tmp_path / "new/Pulumi.dev.yaml")
    assert_verdict(report, {"data": "claim `team/app-app`"})


@pytest.mark.parametrize(("deployed", "edit", "expected"), UNSEEN, ids=lambda value: str(value)[:60])
def test_a_chart_that_is_not_at_hand(deployed, edit, expected, tmp_path):
    assert_verdict(report_of(tmp_path, REMOTE, deployed, edit), expected)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"replicaCount": 2}, {}),
        ({"persistentVolumeClaim": {"enabled": False, "size": "1Gi"}}, {}),
        ({"persistentVolumeClaim": {"enabled": True}}, {"unknown": "`persistentVolumeClaim.enabled`"}),
        ({"extraManifests": ["kind: PersistentVolumeClaim"]}, {"unknown": "`extraManifests.0`"}),
    ],
    ids=str,
)
def test_a_stateless_release_holds_data_once_its_values_ask_for_it(given, expected, tmp_path):
    old = BARE | {"dashboard": {"enabled": True, "values": given}}
    new = edited(old, {"dashboard.values": GONE})
    files = write_stack(tmp_path / "old.yaml", old), write_stack(tmp_path / "new.yaml", new)
    assert_verdict(report_on_files(*files), expected)


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("resources.0.kind", "PersistentVolumeClaim", None),
        ("persistence.annotations.team", "a", "b"),
        ("commonAnnotations.helm.sh/resource-policy", "keep", None),
        ("logging.enabled", True, False),
        ("service.enabled", True, False),
        ("replicaCount", 3, 1),
        ("replicaCount", None, 1),
        ("nameOverride", None, "other"),
        ("auth.usePassword", True, False),
    ],
)
def test_what_only_looks_harmless(key, old, new):
    assert not values.is_harmless(tuple(key.split(".")), old, new, None)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ({"retention": "1y"}, {"retention": "52w"}, "data"),
        ({"retention": "1h30m"}, {"retention": "2h"}, None),
        ({"retentionSize": "1GB"}, {"retentionSize": "900MiB"}, "data"),
        ({"limits": {"retention_period": "744h"}}, {"limits": {"retention_period": "1d"}}, "data"),
        ({"args": ["--tsdb.retention.time=30d"]}, {"args": ["-v", "--tsdb.retention.time=3d"]}, "data"),
        (*({"env": [{"name": "RETENTION_DAYS", "value": days}]} for days in ("30", "3")), "data"),
        ({}, {"retention": "1d"}, "unknown"),
        ({"retention": "30d"}, {"retention": "[secret]"}, "unknown"),
        ({"retention": 0}, {"retention": 30}, "unknown"),
        ({"claimRetentionPolicy": "Delete"}, {"claimRetentionPolicy": "Retain"}, None),
    ],
    ids=str,
)
def test_a_retention(old, new, kind):
    found = values.retention(old, new, "app", "logs", has_data=True)
    assert [hazard.kind for hazard in found] == ([kind] if kind else [])
