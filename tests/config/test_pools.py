import pytest

from gpuyard.config import parse
from support.stacks import problems, sandbox


def pool(**settings):
    return parse(sandbox(pools={"cpu": {}, "p": settings}, gpu={"stack": "operator"})).layout[1]


def test_one_declaration_gives_labels_taints_and_tolerations():
    found = pool(gpu={"model": "l4", "timeSlicing": 4}, taints=["team=ml:NoExecute"], labels={"rack": "a"})
    assert found.labels == {
        "rack": "a",
        "gpuyard.io/pool": "p",
        "gpuyard.io/gpu-model": "l4",
        "nvidia.com/gpu.present": "true",
        "nvidia.com/device-plugin.config": "shared-4",
    }
    assert list(map(str, found.taints)) == ["nvidia.com/gpu=present:NoSchedule", "team=ml:NoExecute"]
    assert found.tolerations == [
        {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "team", "operator": "Exists", "effect": "NoExecute"},
    ]


def test_a_pool_that_is_not_dedicated_is_open_to_all():
    assert pool(gpu={}, dedicated=False).is_open
    assert not pool(gpu={}).is_open


@pytest.mark.parametrize(
    ("gpu", "advertised"),
    [
        ({}, 1),
        ({"count": 4, "timeSlicing": 3}, 12),
        ({"count": 2, "mig": "1g.10gb"}, 14),
        ({"mig": "1g.10gb", "memoryGiB": 40}, 4),
        ({"mig": "2g.12gb"}, 2),
        ({"mig": "3g.40gb", "timeSlicing": 2}, 4),
    ],
)
def test_what_a_node_advertises(gpu, advertised):
    assert pool(gpu=gpu).gpu.allocatable == advertised


def existing(pools, **cluster):
    return {"cluster": {"target": "existing", **cluster}, "pools": pools}


def test_an_existing_pool_is_matched_by_the_users_labels_and_may_be_the_only_one():
    (found,) = parse(existing({"a": {"gpu": {}, "nodeSelector": {"kind": "a100"}}})).layout
    assert found.selector == found.labels == {"kind": "a100"}


def test_existing_pools_that_overlap_are_refused():
    pools = {"all": {"nodeSelector": {"gpu": "yes"}}, "big": {"nodeSelector": {"gpu": "yes", "size": "l"}}}
    assert "every node of pool `big`" in problems(existing(pools))["gpuyard:pools.all.nodeSelector"]


def test_only_the_operator_can_supply_a_driver():
    found = problems(existing({"a": {"gpu": {}}}, driver="operator"))
    assert found.keys() == {"gpuyard:cluster.driver", "gpuyard:cluster.toolkit"}
