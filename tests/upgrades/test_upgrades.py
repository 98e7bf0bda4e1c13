"""A user who takes a new gpuyard, and changes nothing in the stack, loses no resource."""

import json
from functools import cache

import pulumi
import pytest
from upgrades import record
from upgrades.record import COMMAND, EXAMPLES, MANUAL, RECORDS, breakages, load, make_record, resources_of

from gpuyard.components import generated, planning
from gpuyard.components.addons import dashboard
from gpuyard.components.changes.forcing import provider_rules
from gpuyard.components.platform import Platform
from gpuyard.config import parse, targets
from gpuyard.config.files import read_file
from support.stacks import sandbox

STACK = sandbox(dashboard={"enabled": True}, ray={"enabled": True})
MIGRATION = "\n## Migrations\n\n### Headlamp moves\n\nAffects: `*::main-dashboard*`\n\nRun `up` twice.\n"


@cache
def _resources(text):
    return resources_of(json.loads(text))


def resources(config):
    return _resources(json.dumps(config))


@pytest.mark.parametrize("file", sorted(RECORDS.glob("*.yaml")), ids=lambda file: file.stem)
def test_an_upgrade_replaces_and_deletes_nothing(file):
    recorded = load(file)
    broken = breakages(recorded, resources(recorded["stack"]), MANUAL.read_text())
    assert not broken, "\n".join([*broken, "Add an alias, or a migration to docs/upgrading.md."])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_the_record_has_every_resource(example):
    config, file = read_file(example).config, RECORDS / example.name
    current = make_record(config, resources(config), MANUAL.read_text())
    assert file.exists() and load(file) == current, f"Run `{COMMAND}`."


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_what_forces_a_replacement_is_known_for_every_type(example):
    made = [resource for resource in resources(read_file(example).config) if resource.custom]
    unknown = {resource.type for resource in made if provider_rules(resource) is None}
    assert not unknown, "Add these to components/changes/forcing.py."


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


def test_a_planted_move_of_a_class_fails(recorded, monkeypatch):
    monkeypatch.delattr(generated, "SecretStep")
    (line,) = breakages(recorded, resources(STACK), "")
    assert line.startswith("gpuyard.components.generated:SecretStep is in users' state")


@pytest.mark.parametrize("aliases", [[], [pulumi.Alias(name="main")]])
def test_an_alias_excuses_a_rename(recorded, aliases):
    plan = planning.record(lambda: Platform("other", parse(STACK), pulumi.ResourceOptions(aliases=aliases)))
    assert bool(breakages(recorded, plan.resources, "")) == (not aliases)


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
    assert file.read_text() == text
