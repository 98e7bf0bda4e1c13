"""How pools are divided into node groups, and how running groups are kept. The account is a stand-in."""

import pytest

from gpuyard.components.clusters.eks.autoscaler import autoscaler_values
from gpuyard.components.clusters.eks.groups import divide
from gpuyard.components.clusters.eks.live import ZONES_TAG, Live, LiveGroup
from gpuyard.config import parse
from support.stacks import problems
from support.stand_ins.aws_account import StandInAccount, eks, gpu_pool

ZONES = tuple(f"us-east-1{letter}" for letter in "abc")


def running(key, letters, most, nodes=0, status="ACTIVE", kind="g5.8xlarge"):
    zones = tuple(f"us-east-1{letter}" for letter in letters)
    return {key: LiveGroup(f"{key}_2026", 0, most, nodes, (kind,), zones, status, "1.36", "MINIMAL")}


SPLIT = running("p", "a", 2) | running("p_b", "b", 1, nodes=1) | running("p_c", "c", 1)


@pytest.mark.parametrize(
    ("settings", "live", "expected"),
    [
        ({}, {}, "p a 0-2, p_b b 0-1, p_c c 0-1"),
        ({"max": 2}, {}, "p a 0-1, p_b b 0-1"),
        ({"min": 2, "max": 5}, {}, "p a 2-3, p_b b 0-1, p_c c 0-1"),
        ({"min": 4}, {}, "p a 4-4"),
        ({"max": 1}, {}, "p abc 0-1"),
        ({"groupPerZone": False}, {}, "p abc 0-4"),
        ({"efa": True}, {}, "p a 0-4"),
        ({"instanceTypes": "m6i.large"}, {}, "p abc 0-4"),
        # As the first release made it.
        ({}, running("p", "ab", 4), "p ab 0-4"),
        ({"groupPerZone": True}, running("p", "ab", 4), "p a 0-2, p_b b 0-1, p_c c 0-1"),
        ({}, running("p", "ab", 4, kind="g5.xlarge"), "p a 0-2, p_b b 0-1, p_c c 0-1"),
        ({"efa": True}, running("p", "ab", 4), "p a 0-4"),
        ({}, running("p", "b", 3) | running("p_f", "f", 1), "p b 0-3, p_f f 0-1"),
        ({"max": 6}, SPLIT, "p a 0-2, p_b b 0-2, p_c c 0-2"),
        ({"max": 2}, SPLIT, "p a 0-1, p_b b 0-1"),
        ({"min": 3}, SPLIT, "p a 3-3, p_b b 0-1"),
        ({"groupPerZone": False}, SPLIT, "p abc 0-4"),
        ({"min": 4}, running("p", "a", 4, status="CREATE_FAILED"), "p b 4-4"),
        ({"min": 4}, running("p", "c", 4, status="CREATE_FAILED"), "p a 4-4"),
        ({"min": 1}, SPLIT | running("p", "a", 2, status="CREATE_FAILED"), "p c 1-2, p_a a 0-1, p_b b 0-1"),
    ],
)
def test_a_pool_is_divided_within_its_max_and_spares_busy_nodes(settings, live, expected):
    pool = parse(eks({"p": gpu_pool("g5.8xlarge") | settings})).pools["p"]
    groups = divide("p", pool, ZONES, Live(groups=live | running("p-spot", "f", 9)))
    spelt = [
        f"{each.key} {''.join(zone[-1] for zone in each.zones)} {each.min}-{each.max}" for each in groups
    ]
    assert ", ".join(spelt) == expected


def test_a_group_of_the_first_release_stays_and_stops_rebalancing():
    account = StandInAccount()
    before = account.up(eks({"p": gpu_pool(groupPerZone=False)})).one(":NodeGroup", "main-p")
    assert account.groups["p_2026"]["tags"][ZONES_TAG] == " ".join(ZONES)
    account.groups["p_2026"]["updateConfig"] = {"maxUnavailable": 1, "updateStrategy": "DEFAULT"}
    graph = account.up(eks({"p": gpu_pool()}))
    after, strategy = graph.one(":NodeGroup", "main-p"), graph.one("EksUpdateStrategy")
    assert after.inputs == before.inputs and len(graph.all(":NodeGroup")) == 2
    assert "main-p resources[0]" in graph.one("EksNoRebalancing").inputs["group"]
    assert strategy.inputs["groups"] == ["p_2026"] and graph.waits_for(after, strategy)


def test_scarce_pools_are_upgraded_without_extra_nodes():
    held = {"instanceTypes": "m6i.large", "reservation": "cr-00000001", "zone": "us-east-1a"}
    graph = StandInAccount().up(eks({"p": gpu_pool(), "held": held}))
    strategies = {
        each.name: each.inputs["updateConfig"]["updateStrategy"] for each in graph.all(":NodeGroup")
    }
    assert strategies.pop("main-system") == "DEFAULT" and set(strategies.values()) == {"MINIMAL"}
    assert graph.one("EksUpdateStrategy").inputs["groups"] == [] and not graph.all("EksNoRebalancing")


def test_a_pool_of_one_zone_takes_no_group_per_zone():
    assert "gpuyard:pools.p.groupPerZone" in problems(
        eks({"p": gpu_pool(zone="us-east-1a", groupPerZone=True)})
    )


def on_demand_gets_its_turn(spot_groups, arguments):
    """Whether it does when every spot group fails as late as it can, by the autoscaler's rules."""
    first, longest, reset, failing = (
        int(arguments[key].removesuffix("m"))
        for key in (
            "initial-node-group-backoff-duration",
            "max-node-group-backoff-duration",
            "node-group-backoff-reset-timeout",
            "max-node-provision-time",
        )
    )
    now, back_at = 0, [0] * spot_groups
    for _ in range(spot_groups):
        now += failing
        back_at[back_at.index(min(back_at))] = now + min(first, longest, reset)
    return min(back_at) > now


@pytest.mark.parametrize(("pools", "zones"), [(1, 1), (2, 1), (3, 1), (3, 3), (8, 3)])
def test_spot_groups_cannot_take_turns_at_failing(pools, zones):
    spot = {f"spot{number}": gpu_pool(capacity="spot") for number in range(pools)}
    stack = parse(eks(spot | {"fallback": gpu_pool()}))
    arguments = autoscaler_values(stack, "lab", "us-east-1", dict.fromkeys(spot, zones))["extraArgs"]
    assert on_demand_gets_its_turn(pools * zones, arguments)
    fixed = arguments | {"initial-node-group-backoff-duration": "20m"}
    assert on_demand_gets_its_turn(pools * zones, fixed) == (pools * zones < 3)
