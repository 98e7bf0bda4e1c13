"""The generic rules, on resources that a user's own program makes."""

from copy import deepcopy

import pulumi
import pytest

from gpuyard.cli.report.markdown import ALL_CLEAR, markdown
from gpuyard.cli.report.report import Report
from gpuyard.components.changes.offline import compare
from gpuyard.components.planning import record
from gpuyard.config import parse
from support.report import assert_verdict, edited, report_on_files, write_stack
from support.stacks import sandbox

META = {"metadata": {"name": "it", "namespace": "team"}}
SIZE = {"resources": {"requests": {"storage": "10Gi"}}}
CLAIM = ("kubernetes:core/v1:PersistentVolumeClaim", META | {"spec": SIZE})
VOLUME = ("kubernetes:core/v1:PersistentVolume", META | {"spec": {"nfs": {"path": "/"}}})
TEMPLATE = {"metadata": {"name": "data"}, "spec": SIZE}
SET = ("kubernetes:apps/v1:StatefulSet", META | {"spec": {"replicas": 3, "volumeClaimTemplates": [TEMPLATE]}})
DATABASE = (
    "kubernetes:postgresql.cnpg.io/v1:Cluster",
    META | {"spec": {"instances": 2, "storage": {"size": "1Gi"}}},
)
SERVICE = ("kubernetes:core/v1:Service", META | {"spec": {"type": "ClusterIP"}})
BINDING = ("kubernetes:rbac.authorization.k8s.io/v1:RoleBinding", META | {"roleRef": {"name": "edit"}})
BUCKET = ("aws:s3/bucket:Bucket", {"bucket": "models"})
THING = ("acme:index:Thing", {"size": 1})
POLICY = "spec.persistentVolumeClaimRetentionPolicy"


def having(resource, edit):
    return resource[0], edited(resource[1], edit)


# A resource, its edit or None for its deletion, and the verdict.
CASES = [
    (CLAIM, None, {"data": "Deletes the volume of claim `team/it`"}),
    (CLAIM, {"metadata.name": "other"}, {"data": "claim `team/it`"}),
    (CLAIM, {"spec.resources.requests.storage": "1Ti"}, {}),
    (CLAIM, {"spec.resources.requests.storage": "900Mi"}, {"refused": "cannot shrink"}),
    (VOLUME, None, {}),
    (having(VOLUME, {"spec.persistentVolumeReclaimPolicy": "Delete"}), None, {"data": "Deletes volume `it`"}),
    (SET, None, {"notice": "The volumes are kept"}),
    (SET, {"metadata.name": "other"}, {"detached": "StatefulSet `team/it` starts empty"}),
    (SET, {"spec.serviceName": "other"}, {}),
    (SET, {"spec.replicas": 1}, {"notice": "Scales down"}),
    (
        SET,
        {"spec.replicas": 1, f"{POLICY}.whenScaled": "Delete"},
        {"data": "that StatefulSet `team/it` loses"},
    ),
    (having(SET, {f"{POLICY}.whenDeleted": "Delete"}), None, {"data": "volumes of StatefulSet"}),
    (
        having(SET, {f"{POLICY}.whenDeleted": "Delete"}),
        {"spec.serviceName": "other"},
        {"data": "StatefulSet"},
    ),
    (("kubernetes:core/v1:Namespace", {"metadata": {"name": "it"}}), None, {"unknown": "namespace `it`"}),
    (("kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition", META), None, {"unknown": "CRD `it`"}),
    (DATABASE, None, {"unknown": "Deletes Cluster `it`"}),
    (DATABASE, {"spec.instances": 3, "spec.logLevel": "debug"}, {}),
    (DATABASE, {"spec.instances": 1}, {"unknown": "storage or size"}),
    (DATABASE, {"spec.storage.storageClass": "other"}, {"unknown": "storage or size"}),
    (SERVICE, None, {}),
    (SERVICE, {"spec.type": "LoadBalancer"}, {"access": "Opens `Service team/it`"}),
    (BINDING, {"subjects": [{"kind": "User", "name": "ann"}]}, {"access": "to `ann (edit)`"}),
    (BUCKET, None, {"data": "Deletes bucket `it`"}),
    (BUCKET, {"bucket": "other"}, {"unknown": "may replace it"}),
    (BUCKET, {"tags.team": "ml"}, {}),
    (("aws:iam/role:Role", {"name": "it"}), None, {}),
    (
        ("aws:cloudwatch/logGroup:LogGroup", {"retentionInDays": 30}),
        {"retentionInDays": 7},
        {"data": "falls from `30` to `7`"},
    ),
    (THING, None, {"unknown": "Nothing declares that `acme:index:Thing` holds no data"}),
    (THING, {"size": 2}, {"unknown": "may replace it"}),
    (("command:local:Command", {"create": "true"}), None, {}),
    (("command:local:Command", {"delete": "rm -r models"}), None, {"unknown": "Deletes Command"}),
    (("pulumi:providers:kubernetes", {"context": "other"}), None, {}),
]


def report_of(old, new):
    before, after = (record(program).resources for program in (old, new))
    return Report("test", compare(before, after), parse(sandbox()), None, [])


def making(*resources, **options):
    return lambda: [
        pulumi.CustomResource(kind, "it", deepcopy(inputs), pulumi.ResourceOptions(**options))
        for kind, inputs in resources
    ]


@pytest.mark.parametrize(("resource", "edit", "expected"), CASES, ids=lambda value: str(value)[:50])
def test_a_resource(resource, edit, expected):
    report = report_of(making(resource), making(having(resource, edit)) if edit else making())
    assert report.diff.changed
    assert_verdict(report, expected)


@pytest.mark.parametrize(("resource", "kind"), [(CLAIM, "data"), (SET, "data"), (DATABASE, "unknown")])
def test_what_stays_in_the_program_still_goes_with_its_namespace(resource, kind):
    namespace = ("kubernetes:core/v1:Namespace", {"metadata": {"name": "team"}})
    report = report_of(making(namespace, resource), making(resource))
    assert [
        hazard for hazard in report.hazards if hazard.kind == kind and "is stored there" not in str(hazard)
    ]


def test_a_claim_of_a_retained_volume_loses_nothing():
    claim = having(CLAIM, {"spec.volumeName": "it"})
    assert_verdict(report_of(making(VOLUME, claim), making()), {"notice": "The data is kept"})


def test_a_providers_own_component_hides_its_parts():
    def chart():
        pulumi.ComponentResource("kubernetes:helm.sh/v4:Chart", "it", {"chart": "minio"}, remote=True)

    assert_verdict(report_of(chart, making()), {"unknown": "Deletes Chart `it`"})


def test_a_change_in_place_of_what_may_hold_data_gets_no_all_clear():
    logs = ("aws:cloudwatch/logGroup:LogGroup", {"name": "it"})
    report = report_of(making(logs), making(having(logs, {"kmsKeyId": "other"})))
    assert not report.destroys and ALL_CLEAR not in markdown(report)


def test_a_program_that_cannot_run_gets_no_all_clear(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: lab\nruntime: python\n")
    (tmp_path / "__main__.py").write_text("import a_module_that_is_not_installed\n")
    old = write_stack(tmp_path / "old.yaml", sandbox(**{"lab:bucket": "models"}))
    new = write_stack(tmp_path / "Pulumi.dev.yaml", sandbox())
    assert_verdict(report_on_files(old, new), {"unknown": "own program could not run"})
