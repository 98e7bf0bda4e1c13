"""`gpuyard plan`, as users and scripts call it."""

import json
import os

import pytest

from support.paths import ROOT
from support.report import config_of, edited, gpuyard, in_process, write_stack
from support.stacks import sandbox

EKS = ROOT / "examples/stacks/eks.yaml"


@pytest.fixture
def plan(tmp_path):
    def run(new, old, *args):
        files = write_stack(tmp_path / "Pulumi.prod.yaml", new), write_stack(tmp_path / "old.yaml", old)
        return in_process("plan", files[0], "--against", files[1], *args)

    return run


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    """Planned with no programs, home or credentials."""
    bare = {"PATH": "", "HOME": str(tmp_path_factory.mktemp("home")), "AWS_EC2_METADATA_DISABLED": "true"}
    result = gpuyard("plan", EKS, "--json", env=bare | {"GPUYARD_OFFLINE": os.environ["GPUYARD_OFFLINE"]})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_json_has_resources_warnings_and_cost(document):
    resources, cost = document["resources"], document["cost"]
    assert {tuple(resource) for resource in resources} == {
        ("urn", "type", "name", "inputs", "dependsOn", "options")
    }
    assert {urn for each in resources for urn in each["dependsOn"]} <= {each["urn"] for each in resources}
    assert all(isinstance(warning, str) for warning in document["warnings"])
    for key in ("idleMonthly", "peakMonthly"):
        assert cost[key] == pytest.approx(sum(item[key] for item in cost["items"]))
    assert 0 < cost["idleMonthly"] < cost["peakMonthly"]
    assert cost["notes"][-1].startswith("Left out: ")
    assert document["gpus"] == {"idle": 0, "peak": 10}


def test_the_text_has_the_same_cost(document):
    lines = [" ".join(line.split()) for line in in_process("plan", EKS).stdout.splitlines()]
    for item in [*document["cost"]["items"], document["cost"] | {"name": "Total"}]:
        assert f"{item['name']} ${item['idleMonthly']:,.2f} ${item['peakMonthly']:,.2f}" in lines
    assert "tuning 0 to 6 4 CPUs, 32 GiB, 1 l40s GPU" in lines
    assert any(line.startswith("Left out: ") for line in lines)


def test_a_larger_pool_shows_its_price(plan, document):
    (item,) = [item for item in document["cost"]["items"] if item["name"].startswith("Pool tuning")]
    peak = item["peakMonthly"]
    result = plan(edited(config_of(EKS), {"pools.tuning.max": 12}), config_of(EKS))
    assert result.returncode == 0
    assert "| GPUs | 0 | 10 → 16 (+6) |" in result.stdout
    assert f"12 x g6e.xlarge | $0.00 | ${peak:,.2f} → ${2 * peak:,.2f} (+${peak:,.2f}) |" in result.stdout
    assert "#### What this report cannot know" in result.stdout


def test_writing_down_the_default_name_is_no_change(plan, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: lab\nruntime: python\n")
    result = plan(edited(config_of(EKS), {"cluster.name": "lab-prod"}), config_of(EKS))
    assert result.returncode == 0 and "**No changes**" in result.stdout


def test_destruction_exits_3_unless_allowed(plan):
    old, new = sandbox(monitoring={"enabled": True}), sandbox()
    stopped, allowed = plan(new, old), plan(new, old, "--allow-destroy", "--json")
    sentence = "Deletes the volumes in namespace `monitoring`, and all data on them."
    assert (stopped.returncode, allowed.returncode) == (3, 0)
    assert sentence in stopped.stdout.partition("####")[0] and "--allow-destroy" in stopped.stderr
    report = json.loads(allowed.stdout)
    assert report["destroys"] and report["hazards"] == [{"kind": "data", "message": sentence}]
    assert report["resources"] and report["cost"]["idleMonthly"] is None
    assert report["summary"]["delete"] == sum(change["op"] == "delete" for change in report["changes"]) > 0


def test_a_change_that_up_refuses_exits_2(plan):
    result = plan(edited(config_of(EKS), {"cluster.version": "1.35"}), config_of(EKS), "--allow-destroy")
    assert result.returncode == 2 and "one minor at a time" in result.stderr
    assert "`pulumi up` will fail" in result.stdout


@pytest.mark.parametrize("in_old", [False, True])
def test_an_invalid_file_exits_2_and_is_named(plan, in_old):
    good, bad = sandbox(), sandbox(rey={})
    result = plan(good, bad) if in_old else plan(bad, good)
    assert (result.returncode, result.stdout) == (2, "")
    assert "gpuyard:rey" in result.stderr and ("old.yaml" in result.stderr) == in_old


def test_an_encrypted_secret_is_admitted_and_not_shown(plan):
    old, new = (sandbox(ray={"enabled": True, "env": {"KEY": {"secure": f"v1:cipher{n}"}}}) for n in (1, 2))
    result = plan(new, old)
    assert "cannot decrypt the secrets in `gpuyard:ray`" in result.stdout and "cipher" not in result.stdout
