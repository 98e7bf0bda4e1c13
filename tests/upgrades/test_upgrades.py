"""A user who takes a new gpuyard, and changes nothing in the stack, loses no resource."""

import json
from copy import deepcopy
from functools import cache

import pulumi
import pytest
from upgrades import record, steps
from upgrades.record import (
    COMMAND,
    CURE,
    EXAMPLES,
    MANUAL,
    RECORDS,
    breakages,
    load,
    make_record,
    resources_of,
)

from gpuyard.components import generated, planning
from gpuyard.components.addons import dashboard
from gpuyard.components.changes.forcing import provider_rules
from gpuyard.components.platform import Platform
from gpuyard.config import parse, targets
from gpuyard.config.files import read_file
from support.stacks import sandbox

STACK = sandbox(dashboard={"enabled": True}, ray={"enabled": True})
TOKEN = "pulumi-python:dynamic/gpuyard:GeneratedSecret::main-ray-token"
MIGRATION = "\n## Migrations\n\n### Headlamp moves\n\nAffects: `*::main-dashboard*`\n\nRun `up` twice.\n"


@cache
def _resources(text):
    return resources_of(json.loads(text))


def resources(config):
    return _resources(json.dumps(config))


@pytest.mark.parametrize(
    "file", sorted(RECORDS.rglob("*.yaml")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_an_upgrade_replaces_and_deletes_nothing(file):
    recorded = load(file)
    broken = breakages(recorded, resources(recorded["stack"]), MANUAL.read_text())
    assert not broken, "\n".join([*broken, CURE])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_the_record_has_every_resource(example):
    config = read_file(example).config
    current = make_record(config, resources(config), MANUAL.read_text())
    assert current in map(load, RECORDS.rglob(example.name)), f"Run `{COMMAND}`."


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_what_forces_a_replacement_is_known_for_every_type(example):
    made = [resource for resource in resources(read_file(example).config) if resource.custom]
    unknown = {resource.type for resource in made if provider_rules(resource) is None}
    assert not unknown, "Add these to components/changes/forcing.py."


@pytest.mark.parametrize(
    ("kind", "known"),
    [("core/v1:PersistentVolume", True), ("ray.io/v1:RayJob", True), ("apps/v1:ReplicaSet", False)],
)
def test_a_built_in_kind_must_be_listed_to_be_known(kind, known):
    resource = planning.Planned("urn", f"kubernetes:{kind}", "a", True, None, {}, (), {})
    assert (provider_rules(resource) is not None) == known


def test_every_target_has_an_example():
    assert {read_file(file).config["gpuyard:cluster"]["target"] for file in EXAMPLES} == set(targets.NAMES)


@pytest.fixture(scope="module")
def recorded():
    return make_record(STACK, resources(STACK), "")


def test_a_planted_rename_fails(recorded, monkeypatch):
    monkeypatch.setattr(dashboard.Dashboard, "key", "headlamp")
    broken = breakages(recorded, resources_of(STACK), "")
    assert "kubernetes:helm.sh/v3:Release::main-dashboard would be deleted" in broken
    assert all("::main-dashboard" in line for line in broken)


def test_a_planted_forcing_input_fails(recorded, monkeypatch):
    monkeypatch.setattr(dashboard, "CLUSTER_READER", "reader")
    assert (
        "kubernetes:rbac.authorization.k8s.io/v1:ClusterRole::main-dashboard "
        "would be replaced for its metadata.name"
    ) in breakages(recorded, resources_of(STACK), "")


def test_a_new_default_length_makes_no_secret_again(recorded, monkeypatch):
    make = generated.GeneratedSecret.__init__
    monkeypatch.setattr(generated.GeneratedSecret, "__init__", lambda *given: make(*given[:3], 64))
    longer = resources_of(STACK)
    assert breakages(recorded, longer, "") == []
    monkeypatch.setattr(generated.SecretStep, "inputs", ("length",))
    assert breakages(recorded, longer, "") == [f"{TOKEN} would run again for its length"]
    monkeypatch.setitem(record.INTENDED, "GeneratedSecret.length", "A reason.")
    assert breakages(recorded, longer, "") == []


def test_a_key_that_old_state_lacks_needs_a_migration(recorded, monkeypatch):
    older = deepcopy(recorded)
    older["steps"][TOKEN]["outputs"] = ["text"]
    assert breakages(older, resources(STACK), "") == [f"{TOKEN} has no value in users' state"]
    monkeypatch.setattr(generated.SecretStep, "state_version", 2)
    monkeypatch.setattr(
        generated.SecretStep, "migrate", lambda _, state, __: state | {"value": state["text"]}
    )
    monkeypatch.setitem(older, "steps", {TOKEN: older["steps"][TOKEN]})
    assert breakages(older, resources(STACK), "") == []


def test_a_planted_move_of_a_class_fails(recorded, monkeypatch):
    monkeypatch.delattr(generated, "SecretStep")
    (line,) = breakages(recorded, resources(STACK), "")
    assert line.startswith("gpuyard.components.generated:SecretStep is in users' state")


@pytest.mark.parametrize("aliases", [[], [pulumi.Alias(name="main")]])
def test_an_alias_excuses_a_rename(recorded, aliases):
    renamed = steps.plan(lambda: Platform("other", parse(STACK), pulumi.ResourceOptions(aliases=aliases)))
    assert bool(breakages(recorded, renamed, "")) == (not aliases)


def test_a_migration_excuses_a_rename_once(recorded, monkeypatch):
    already = make_record(STACK, resources(STACK), MIGRATION)
    monkeypatch.setattr(dashboard.Dashboard, "key", "headlamp")
    renamed = resources_of(STACK)
    assert breakages(recorded, renamed, MIGRATION) == []
    assert breakages(recorded, renamed, MIGRATION.replace("Run `up` twice.\n", ""))
    assert breakages(already, renamed, MIGRATION)


def test_recording_again_does_not_bury_a_rename(recorded, monkeypatch, tmp_path):
    (file := tmp_path / "sandbox.yaml").write_text(text := json.dumps(recorded))
    monkeypatch.setattr(record, "RECORDS", tmp_path)
    monkeypatch.setattr("sys.argv", ["record.py"])
    monkeypatch.setattr(dashboard.Dashboard, "key", "headlamp")
    with pytest.raises(SystemExit, match="main-dashboard would be deleted"):
        record.main()
    assert file.read_text() == text and not (tmp_path / "latest").exists()
