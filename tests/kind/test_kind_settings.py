from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard.config import StackError, parse
from gpuyard.config.targets.kind import workers
from support.stacks import problems


def kind(pools, **cluster):
    return {"cluster": {"target": "kind", **cluster}, "pools": pools}


@pytest.mark.parametrize(
    ("pools", "cards"),
    [
        ({"a": {"count": 3, "gpu": {}}}, [(0,), (1,), (2,)]),
        ({"b": {"gpu": {}}, "a": {"count": 2, "gpu": {"count": 2}}, "c": {}}, [(0, 1), (2, 3), (4,), ()]),
        ({"a": {"count": 2, "gpu": {}}, "b": {"gpu": {}, "cards": [1]}}, [(0,), (2,), (1,)]),
        ({"a": {"count": 3, "gpu": {}, "shareCards": True}}, [(0,), (0,), (0,)]),
        ({"a": {"count": 3, "gpu": {}, "shareCards": True, "cards": [4, 5]}}, [(4,), (5,), (4,)]),
    ],
)
def test_cards_are_dealt_out(pools, cards):
    assert [worker.cards for worker in workers(parse(kind(pools)))] == cards


POOL = st.fixed_dictionaries(
    {"count": st.integers(1, 3), "gpu": st.fixed_dictionaries({"count": st.integers(1, 2)})},
    optional={"cards": st.lists(st.integers(0, 7), min_size=1, max_size=6), "shareCards": st.booleans()},
)


@given(st.dictionaries(st.sampled_from("abc"), POOL, min_size=1))
def test_no_accepted_stack_advertises_a_card_twice_unasked(pools):
    try:
        dealt = workers(parse(kind(pools)))
    except StackError:
        return
    holders = Counter(card for worker in dealt for card in worker.cards)
    for worker in dealt:
        assert len(set(worker.cards)) == pools[worker.pool]["gpu"]["count"]
        assert pools[worker.pool].get("shareCards") or all(holders[card] == 1 for card in worker.cards)


@pytest.mark.parametrize(
    ("stack", "key", "cure"),
    [
        (kind({"a": {"count": 3, "gpu": {}, "cards": [0]}}), "pools.a", "shareCards"),
        (kind({"a": {"count": 2, "gpu": {}, "cards": [0, 0]}}), "pools.a", "twice"),
        (kind({"a": {"cards": [0]}}), "pools.a", "GPU pool"),
        (
            kind({"a": {"gpu": {}, "cards": [0]}, "b": {"gpu": {}, "cards": [0], "shareCards": True}}),
            "pools.a.cards",
            "Pool `b` has card 0",
        ),
        (kind({"a": {"min": 0}}), "pools.a.min", "Unknown key"),
        (kind({"a": {"count": 20}, "b": {"count": 20}}), "pools", "32 workers"),
        (kind({"control-plane": {}}), "pools.control-plane", "Rename"),
        (
            kind({"a": {"gpu": {"mig": "1g.10gb"}}}) | {"gpu": {"stack": "operator"}},
            "pools.a.gpu.mig",
            "timeS",
        ),
        (kind({"a": {}}, ssh={"user": "ml"}), "cluster.host", "address"),
        (kind({"a": {}}, host="ml@192.0.2.1"), "cluster.host.address", "`user`"),
        (kind({"a": {}}, host="192.0.2.1", listenAddress="127.0.0.1"), "cluster.apiAddress", "tunnel"),
        (kind({"a": {}}, nodeImage="kindest/node:v1.35.0"), "cluster.nodeImage", '"1.35"'),
    ],
)
def test_a_mistake_names_its_key_and_cure(stack, key, cure):
    found = problems(stack)
    assert list(found) == [f"gpuyard:{key}"]
    assert cure in found[f"gpuyard:{key}"]


def test_the_control_plane_is_a_pool_only_when_no_other_is_open():
    assert [pool.name for pool in parse(kind({"a": {"gpu": {}}})).layout] == ["a", "control-plane"]
    assert [pool.name for pool in parse(kind({"a": {"gpu": {}}, "b": {}})).layout] == ["a", "b"]


def test_shared_cards_and_a_public_api_are_warned_of():
    shared = kind({"a": {"count": 3, "gpu": {}, "shareCards": True}}, host="gpu.example.com")
    text = " ".join(parse(shared).warnings())
    assert "3 workers advertise card 0" in text and "listenAddress" in text
