"""What a stack with teams may say, and what it is warned of."""

import pytest

from gpuyard.config import load_file, parse
from gpuyard.config.addons.teams import lendable, queued_pools
from support.paths import STACKS
from support.stacks import problems, sandbox

POOLS = {
    "cpu": {"count": 2, "cpus": 16, "memoryGiB": 64},
    "big": {"min": 0, "max": 2, "gpu": {"count": 4}},
    "a-sliced": {"count": 1, "gpu": {"count": 8, "timeSlicing": 4}},
    "a-small": {"count": 1, "gpu": {"count": 1}},
    "cut": {"count": 1, "gpu": {"model": "a100", "memoryGiB": 80, "mig": {"3g.40gb": 1, "1g.10gb": 4}}},
}
ANN = ["ann@example.com"]


def stack(teams, **sections):
    teams = {name: {"members": ANN} | team for name, team in teams.items()}
    return sandbox(pools=POOLS, gpu={"stack": "operator"}, teams=teams, **sections)


def warnings(config):
    return [said for said in parse(config).warnings() if "team" in said.lower()]


@pytest.mark.parametrize(
    ("team", "key", "words"),
    [
        ({"gpus": {"big": 9}}, "gpus.big", "come to 9 GPUs (a 9), and it holds at most 8"),
        ({"gpus": {"a-sliced": 33}}, "gpus.a-sliced", "at most 32"),
        ({"gpus": {"cut": {"1g.10gb": 5}}}, "gpus.cut", "5 1g.10gb"),
        ({"gpus": {"cut": 1}}, "gpus.cut", "for each profile: 3g.40gb, 1g.10gb"),
        ({"gpus": {"cut": {"2g.20gb": 1}}}, "gpus.cut", "for each profile"),
        ({"gpus": {"big": {"1g.10gb": 1}}}, "gpus.big", "Give one number"),
        ({"gpus": {"bigg": 1}}, "gpus.bigg", "Did you mean `big`?"),
        ({"gpus": {"cpu": 1}}, "gpus.cpu", "has no GPUs"),
        ({"gpus": {"big": -1}}, "gpus.big", "0"),
        ({"gpus": {"big": "many"}}, "gpus.big", "number"),
        ({"members": [*ANN, "Ann@example.com"]}, "members", "listed twice"),
        ({"members": ["ann"]}, "members[0]", "Not an email address"),
        ({"iamRoles": ["arn:aws:iam::111122223333:role/a"]}, "iamRoles", "gpuyard access"),
    ],
)
def test_a_fault_is_named_with_its_cure(team, key, words):
    ((found, message),) = problems(stack({"a": team})).items()
    assert found == f"gpuyard:teams.a.{key}"
    assert words in message


def test_shares_count_together_against_the_pool_at_its_largest():
    parse(stack({"a": {"gpus": {"big": 5}}, "b": {"gpus": {"big": 3}}}))
    found = problems(stack({"a": {"gpus": {"big": 4}}, "b": {"gpus": {"big": 5}}}))
    assert "(a 4, b 5)" in found["gpuyard:teams.b.gpus.big"]


def test_jobs_try_whole_cards_and_large_nodes_first_and_no_pool_that_nobody_names():
    checked = parse(stack({"a": {"gpus": {"a-sliced": 1, "a-small": 0}}, "b": {"gpus": {"big": 1}}}))
    assert [pool.name for pool in queued_pools(checked)] == ["big", "a-small", "a-sliced"]


def test_the_acceptance_stack_is_warned_of_the_shared_ray_and_of_personal_namespaces():
    ray, users = [
        said for said in load_file(STACKS / "eks-teams.yaml").warnings() if "past the queue" in said
    ]
    assert "RayCluster can take GPUs of a10g, l4" in ray
    assert "`gpus: 0`" in users


@pytest.mark.parametrize(
    ("outside", "warned", "lent"),
    [
        ({}, False, 2),
        ({"ray": {"enabled": True}}, True, 2),
        ({"ray": {"enabled": True, "pools": ["cpu"]}}, False, 2),
        ({"tenants": {"t": {"gpus": 1}}}, False, 1),
        ({"tenants": {"t": {"gpus": 3}}}, True, 2),
        ({"kubeflow": {"enabled": True, "users": ANN}}, True, 2),
        ({"kubeflow": {"enabled": True, "users": [{"email": ANN[0], "gpus": 2}]}}, False, 0),
    ],
)
def test_work_outside_the_queue_gets_room_or_a_warning(outside, warned, lent):
    config = stack({"a": {"gpus": {"big": 6}}}, **outside)
    checked = parse(config)
    assert bool(warnings(config)) == warned
    assert lendable(checked, queued_pools(checked)[0]) == {"nvidia.com/gpu": lent}


def test_a_member_who_cannot_sign_in_to_kubeflow_is_named():
    kubeflow = {"enabled": True, "users": [{"email": "ANN@example.com", "gpus": 0}]}
    (said,) = warnings(
        stack({"a": {"gpus": {"big": 1}, "members": [*ANN, "bo@example.com"]}}, kubeflow=kubeflow)
    )
    assert "Kubeflow: bo@example.com." in said
