"""The offline diff against Pulumi's own engine."""

import pulumi
import pytest
from pulumi_kubernetes import Provider
from pulumi_kubernetes.core.v1 import Namespace, PersistentVolumeClaim

from gpuyard.components.changes.hazards import Context, Kind
from gpuyard.components.changes.offline import compare
from gpuyard.components.changes.preview import FLAGS, read_preview
from gpuyard.components.changes.verdict import hazards_of
from gpuyard.components.planning import record
from gpuyard.config import parse
from support.paths import ROOT
from support.report import operations
from support.report_programs import StandIn, program
from support.stacks import sandbox

EXPECTED = {
    "create": ["moved", "renamed-two"],
    "delete": ["moved", "renamed-one"],
    "replace": [
        "follows-by-replacement",
        "on-any-change",
        "on-changes",
        "replaced",
        "retained",
        "secret",
        "unprotected",
    ],
    "update": ["follows-the-follower", "half-ignored", "on-other-changes", "step-on-changes", "updated"],
}
OPERATIONS = [(op, "StandIn", name) for op, names in EXPECTED.items() for name in names]


def modelled(make):
    return compare(*(record(lambda second=second: make(second)).resources for second in (False, True)))


def hazards(make):
    return [(each.kind, str(each)) for each in hazards_of(Context(modelled(make), parse(sandbox()), None))]


def claim(storage_class="fast", **options):
    PersistentVolumeClaim(
        "claim",
        metadata={"name": "models", "namespace": "team"},
        spec={"storage_class_name": storage_class},
        opts=pulumi.ResourceOptions(**options),
    )


def test_the_model_follows_every_option():
    assert operations(modelled(program)) == OPERATIONS


@pytest.mark.engine
def test_the_real_engine_agrees(new_project):
    project = new_project(
        program="import os\nfrom support.report_programs import program\nprogram('SECOND' in os.environ)\n"
    )
    project.env["PYTHONPATH"] = str(ROOT / "tests")
    project.configure({}).up()
    project.env["SECOND"] = "1"
    diff = read_preview(project.run("preview", *FLAGS, "--show-replacement-steps").stdout)
    assert operations(diff) == OPERATIONS
    assert [change.resource.name for change in diff.changed if change.retained] == ["retained"]


def test_an_ignored_key_is_no_edit():
    (change,) = [change for change in modelled(program).changed if change.resource.name == "half-ignored"]
    assert [edit.path for edit in change.edits] == [("nested", "b")]


def test_a_forcing_input_loses_the_claim():
    assert hazards(lambda second: claim("slow" if second else "fast")) == [
        (Kind.DATA, "Deletes the volume of claim `team/models`, with all data.")
    ]


def test_retaining_counts_only_once_it_is_deployed():
    retained = hazards(lambda second: second or claim(retain_on_delete=True))
    too_late = hazards(lambda second: claim("slow" if second else "fast", retain_on_delete=second))
    assert [kind for kind, _ in retained] == [Kind.NOTICE]
    assert [kind for kind, _ in too_late] == [Kind.DATA]


def test_a_retained_claim_still_goes_with_its_owner():
    def make(second):
        if not second:
            claim(retain_on_delete=True, deleted_with=StandIn("disk"))

    assert hazards(make)[0] == (Kind.DATA, "Deletes the volume of claim `team/models`, with all data.")


def test_a_retained_claim_still_goes_with_its_namespace():
    def make(second):
        if not second:
            Namespace("team", metadata={"name": "team"})
            claim(retain_on_delete=True)

    assert (Kind.DATA, "Deletes the volumes in namespace `team`, and all data on them.") in hazards(make)


def test_protect_is_told_beside_the_destruction():
    assert [kind for kind, _ in hazards(lambda second: second or claim(protect=True))] == [
        Kind.DATA,
        Kind.REFUSED,
    ]


@pytest.mark.parametrize(("identity", "op"), [("first", None), ("second", "replace")])
def test_only_another_cluster_replaces_what_a_provider_made(identity, op):
    def make(second):
        settings = {"kubeconfig": f"{second}", "cluster_identifier": identity if second else "first"}
        claim(provider=Provider("cluster", **settings))

    changes = {name: done for done, _, name in operations(modelled(make))}
    assert changes.get("claim") == op


def test_a_failed_program_does_not_spoil_the_next_plan():
    def failing():
        first = StandIn("first", {"free": pulumi.Output.from_input(0).apply(lambda zero: 1 / zero)})
        StandIn("second", {"free": first.made})

    with pytest.raises(ZeroDivisionError):
        record(failing)
    assert [resource.name for resource in record(lambda: StandIn("next")).resources] == ["next"]
