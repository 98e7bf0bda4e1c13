"""Each verdict against what a real `up` then does to the volumes, for random edits on a sandbox.

Every `up` edits many releases of the stand-in chart at once, each in its own way and its own namespace.
GPUYARD_TEST_SEED and GPUYARD_TEST_ROUNDS choose other edits, and more of them.
"""

import json
import os
import random
import shutil
from dataclasses import replace

import pytest

from gpuyard.cli.report.report import Report
from gpuyard.components.changes.diff import RELEASE, name_of
from gpuyard.components.changes.hazards import Kind
from gpuyard.components.kube import wait_for
from support.report import STATEFUL_CHART, edited, gpuyard, report_on_files

pytestmark = pytest.mark.engine

SEED, ROUNDS = int(os.environ.get("GPUYARD_TEST_SEED", "1")), int(os.environ.get("GPUYARD_TEST_ROUNDS", "2"))
NAMES = [f"app{letter}" for letter in "abcdefghij"]
STORAGE_CLASS = {
    "metadata": {"name": "any", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "example.com/any",
}
CHOICES = {
    "suffix": ["app", "other"],
    "podLabels.team": ["ml", "web"],
    "files.wanted": [True, True, False],
    "files.spare": [False, True],
    "db.wanted": [True, True, False],
    "db.name": ["db", "store"],
    "db.pods": [1, 2],
    "db.whenDeleted": ["Retain", "Delete"],
    "db.whenScaled": ["Retain", "Delete"],
    "annex": [False, False, True],
}


def drawn(dice, values, count):
    keys = dice.sample(sorted(CHOICES), count)
    return edited(values, {key: dice.choice(CHOICES[key]) for key in keys})


def settled_claims(kube):
    """The namespace of each claim, by its uid, once the controllers have finished."""

    def look():
        sets, pods = kube.items("/apis/apps/v1/statefulsets"), kube.items("/api/v1/pods")
        claims, spaces = kube.items("/api/v1/persistentvolumeclaims"), kube.items("/api/v1/namespaces")
        owners = {
            each["metadata"]["uid"] for each in (*sets, *kube.items("/apis/apps/v1/replicasets"), *pods)
        }
        leaving = any(
            "deletionTimestamp" in each["metadata"]
            or any(ref["uid"] not in owners for ref in each["metadata"].get("ownerReferences", ()))
            for each in (*claims, *pods, *spaces)
        )
        busy = any(
            each["status"].get("observedGeneration") != each["metadata"]["generation"]
            or each["status"].get("readyReplicas", 0) != each["spec"]["replicas"]
            or each["status"]["replicas"] != each["spec"]["replicas"]
            for each in sets
        )
        found = {claim["metadata"]["uid"]: claim["metadata"]["namespace"] for claim in claims}
        return None if leaving or busy else [found]

    return wait_for(look, 600)[0]


def kinds_by_release(report):
    def alone(change):
        diff = replace(report.diff, changes=[change])
        return Report("test", diff, report.stack, None, [], folder=report.folder).hazards

    releases = [change for change in report.diff.changes if change.resource.type == RELEASE]
    return {name_of(change.resource): {hazard.kind for hazard in alone(change)} for change in releases}


def test_no_volume_is_lost_without_a_warning(project, tmp_path):
    dice = random.Random(SEED)
    shutil.copytree(STATEFUL_CHART, project.folder / "stateful")

    def configure(values, secret):
        given = {"chart": "./stateful", "wait": False}
        charts = {name: given | {"namespace": name, "values": own} for name, own in values.items()}
        cluster = {"cluster": {"target": "sandbox"}, "pools": {"cpu": {"count": 1}}}
        project.configure(
            cluster | {"storage": {"enabled": False}, "metricsServer": {"enabled": False}, "charts": charts}
        )
        if secret:
            project.set_secret("gpuyard:charts.steady.values.password", "planted-secret")
            project.local.file.write_text(project.local.config_file.read_text())

    values = {name: drawn(dice, {}, len(CHOICES)) for name in NAMES}
    # The chart of `lookup` drops a claim when it sees it in the cluster, which no offline rendering shows.
    values |= {"steady": {}, "lookup": {"onlyIfMissing": True}}
    configure(values, secret=False)
    project.up()
    kube, losses, spared = project.kube(), 0, 0
    kube.create("/apis/storage.k8s.io/v1/storageclasses", STORAGE_CLASS)
    for round_ in range(ROUNDS):
        claims, old = settled_claims(kube), tmp_path / "old.yaml"
        shutil.copyfile(project.local.file, old)
        values |= {name: drawn(dice, values.get(name, {}), 4) for name in NAMES}
        values["lookup"] = {"onlyIfMissing": round_ == 0, "podLabels": {"a": "b"}}
        del values[dice.choice(NAMES)]
        configure(values, secret=round_ % 3 > 0)

        result = gpuyard("report", "--json", "--allow-destroy", cwd=project.folder)
        assert result.returncode == 0 and "planted-secret" not in result.stdout, result.stderr
        real = json.loads(result.stdout)["hazards"]
        rendered = kinds_by_release(report_on_files(old, project.local.file))
        unseen = kinds_by_release(replace(report_on_files(old, project.local.file), folder=tmp_path))
        project.up()

        left = settled_claims(kube)
        lost = {namespace.removesuffix("-annex") for uid, namespace in claims.items() if uid not in left}
        told = " ".join(hazard["message"] for hazard in real if hazard["kind"] == "data")
        assert {name for name in (*NAMES, "steady", "lookup") if f"`{name}" in told} == lost, (SEED, round_)
        assert ("lookup" in lost) == (round_ == 0)
        lost.discard("lookup")
        assert {name for name, kinds in rendered.items() if Kind.DATA in kinds} - {"lookup"} == lost, (
            SEED,
            round_,
        )
        assert {name for name, kinds in unseen.items() if Kind.UNKNOWN in kinds} >= lost, (SEED, round_)
        assert not any(hazard["kind"] == "unknown" for hazard in real)
        losses, spared = losses + len(lost), spared + len(NAMES) - len(lost)
    print(f"Seed {SEED}: {losses} edits lost a volume, and {spared} lost none.")
    assert losses and spared
