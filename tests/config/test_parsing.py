from datetime import date

import pydantic
import pytest

from gpuyard.config import cluster_settings, parse
from gpuyard.config.parsing import MAX_POOLS
from support.stacks import problems, sandbox


def with_pool(**pool):
    return sandbox(pools={"cpu": {}, "p": pool})


def test_a_stack_is_frozen_and_defaults_to_the_newest_minor():
    stack = parse(sandbox())
    assert stack.cluster.version == "1.36"
    with pytest.raises(pydantic.ValidationError):
        stack.ray.enabled = True


def test_every_problem_comes_at_once_with_its_key_and_a_suggestion():
    found = problems(
        {
            "gpuyard:cluster": {"target": "sandbox", "version": "1.33"},
            "gpuyard:pools": {
                "cpu": {"cuont": 1},
                "a100": {"gpu": {"mig": "1g.10gb"}},
                "t4": {"timeSlicing": 4},
                "Big_Pool": {},
            },
            "gpuyard:ray": {"enabled": "perhaps"},
            "gpuyard:dashbord": {"enabled": True},
        }
    )
    assert found == {
        "gpuyard:dashbord": "Unknown key. Did you mean `dashboard`?",
        "gpuyard:ray.enabled": "Write true or false here.",
        "gpuyard:cluster.version": "Give a supported Kubernetes minor, without a patch number: "
        '"1.34", "1.35", "1.36".',
        "gpuyard:pools.cpu.cuont": "Unknown key. Did you mean `count`?",
        "gpuyard:pools.t4.timeSlicing": "Unknown key here. Did you mean `gpu.timeSlicing`?",
        "gpuyard:pools.Big_Pool": "Use at most 30 lower-case letters, digits and hyphens, "
        "with no hyphen first or last.",
        "gpuyard:pools.a100.gpu.mig": "Only GPU Operator cuts cards up. Set gpuyard:gpu.stack to `operator`.",
    }


def test_a_verdict_that_rests_on_a_broken_section_is_held_back():
    config = with_pool(gpu={"mig": "1g.10gb"}) | {"gpu": {"stack": "operater"}}
    assert problems(config) == {"gpuyard:gpu.stack": "Not a value it takes. Did you mean `operator`?"}


def test_an_unknown_target_does_not_hide_other_sections():
    found = problems(sandbox(cluster={"target": "sandbx"}, ray={"enable": True}))
    assert found["gpuyard:cluster.target"] == "Not a target. Did you mean `sandbox`?"
    assert found["gpuyard:ray.enable"] == "Unknown key. Did you mean `enabled`?"


@pytest.mark.parametrize(
    ("config", "key", "cure"),
    [
        ({}, "cluster.target", "required"),
        (sandbox(cluster="sandbox"), "cluster.target", "required"),
        (sandbox(pools={}), "pools", "at least one pool"),
        (sandbox(pools=["cpu"]), "pools", "Write a map"),
        (sandbox(pools={f"p{n}": {} for n in range(MAX_POOLS + 1)}), "pools", "limit is 100"),
        (sandbox(pools={"l4": {"gpu": {}}}), "pools", "nowhere to run"),
        (sandbox(pools={"cpu": {"min": 0, "max": 1}}), "pools", "nowhere to run"),
        (sandbox(pools={"cpu": {"count": 1001}}), "pools", "at most 1000"),
        (with_pool(min=3, max=2), "pools.p", "`min` is above `max`"),
        (with_pool(min=0), "pools.p", "Add `max`"),
        (with_pool(count=1, max=2), "pools.p", "either `count`"),
        (with_pool(count=True), "pools.p.count", "not true or false"),
        (with_pool(count=1.5), "pools.p.count", "whole number"),
        (with_pool(memoryGiB="32Gi"), "pools.p.memoryGiB", "without a unit"),
        (with_pool(gpu=1), "pools.p.gpu", "Write a map"),
        (with_pool(gpu={"count": 0}), "pools.p.gpu.count", "1 or more"),
        (with_pool(gpu={"mig": "1g.10g"}), "pools.p.gpu.mig", "Did you mean `1g.10gb`"),
        (with_pool(labels={"a": 1.1}), "pools.p.labels.a", "Put it in quotes"),
        (with_pool(labels={"a": "two words"}), "pools.p.labels.a", "Not a Kubernetes label value"),
        (with_pool(labels={"a": "x\n"}), "pools.p.labels.a", "Not a Kubernetes label value"),
        (with_pool(labels={"gpuyard.io/pool": "x"}), 'pools.p.labels["gpuyard.io/pool"]', "derived"),
        (with_pool(taints=["a=b:NoSchedul"]), "pools.p.taints[0].effect", "Did you mean `NoSchedule`"),
        (with_pool(taints=["a=b", "a=c"]), "pools.p.taints", "given twice"),
        (with_pool(gpu={"model": "jetson"}) | {"gpu": {"stack": "operator"}}, "pools.p.gpu.model", "Jetson"),
        (sandbox(ray={"enabled": True, "version": 1.7}), "ray.version", "quotes"),
        (sandbox(ray={"enabled": True, "rayVersion": "2.44.1"}), "ray.rayVersion", "2.52.0 or later"),
        (sandbox(ray={"enabled": True, "pools": ["l5"]}), "ray.pools[0]", "No such pool"),
        (sandbox(ray={"enabled": True, "image": "My Image"}), "ray.image", "Not an image name"),
        (sandbox(mirror="https://me:pw@example.com/charts"), "mirror", "Keep credentials out"),
        (sandbox(mirror="ftp://example.com"), "mirror", "Give a folder"),
    ],
)
def test_what_cannot_work_is_refused(config, key, cure):
    assert cure in problems(config)[f"gpuyard:{key}"]


def test_a_misspelt_namespace_is_noticed_and_others_are_kept():
    assert "gpuyard:ray" in problems(sandbox(**{"gpuyrad:ray": {}}))["gpuyrad:ray"]
    assert parse(sandbox(**{"aws:region": "us-east-1"})).providers == {"aws:region": "us-east-1"}


def test_values_as_people_type_them_read_as_the_clean_ones():
    clean = {
        "cpu": {"count": 2, "labels": {"fast": "true", "rack": "7"}},
        "4090": {"gpu": {"model": "rtx-4090"}},
    }
    typed = parse(
        {
            "cluster": {"target": "Sandbox", "version": 1.35},
            "pools": {
                "cpu": {"count": "2", "labels": {"fast": True, "rack": 7}, "taints": None},
                4090: {"gpu": {"model": "RTX 4090"}},
            },
            "gpu": {"stack": "OPERATOR", "values": None},
            "ray": {"enabled": "yes"},
            "dashboard": "",
        }
    )
    assert typed.layout == parse(sandbox(pools=clean)).layout
    assert (typed.cluster.version, typed.gpu.stack, typed.ray.enabled) == ("1.35", "operator", True)


@pytest.mark.parametrize(("today", "warned"), [(date(2026, 10, 27), False), (date(2026, 10, 28), True)])
def test_a_version_out_of_support_is_a_warning(monkeypatch, today, warned):
    monkeypatch.setattr(cluster_settings, "date", type("Clock", (), {"today": lambda: today}))
    stack = parse(sandbox(cluster={"target": "sandbox", "version": "1.34"}))
    assert any("no security fixes since 2026-10-27" in warning for warning in stack.warnings()) == warned


def test_a_secret_is_refused_where_it_would_be_stored_in_plain_text():
    config = sandbox(ray={"image": "a/b", "values": {"k": "s"}, "env": {"TOKEN": "s"}})
    paths = [("gpuyard:ray", "values", "k"), ("gpuyard:ray", "env", "TOKEN")]
    assert parse(config, secrets=paths).secret_sections == {"ray"}
    assert "plain text" in problems(config, secrets=[("gpuyard:ray", "image")])["gpuyard:ray.image"]


def test_no_problem_repeats_a_value():
    planted = "hunter2 !"
    config = with_pool(count=planted, labels={"a": planted}, gpu={"mig": planted}, taints=[planted])
    config |= {
        "gpu": {"stack": planted, "version": planted},
        "ray": planted,
        "mirror": f"oci://a:{planted}@b",
    }
    found = problems(config)
    assert len(found) == 8
    assert "hunter2" not in str(found)
