"""Every query of the dashboard, answered by real promtool."""

import json
import re
from itertools import combinations

import pytest

from support.metrics import InputSeries, selector

pytestmark = pytest.mark.contract

STACK = {
    "cluster": {"target": "sandbox"},
    "pools": {
        "cpu": {"count": 1},
        "train": {"min": 0, "max": 4, "gpu": {"count": 2}},
        "shared": {"min": 0, "max": 2, "gpu": {"timeSlicing": 4}},
        "mig": {"min": 0, "max": 1, "gpu": {"mig": "3g.40gb"}},
        "spare": {"min": 0, "max": 3, "gpu": {}},
    },
    "gpu": {"stack": "operator"},
    "ray": {"enabled": True},
    "monitoring": {"enabled": True, "alerts": {"idleMinutes": 30}},
}
GIB = 2**30


@pytest.fixture
def given(tmp_path):
    return InputSeries(STACK, tmp_path)


@pytest.fixture
def dashboard(given):
    (text,) = given.graph.one("ConfigMap", "main-monitoring-dashboard").inputs["data"].values()
    return json.loads(text)


def at_work(given):
    given.node("t", "train", 2)
    given.pod("ray/worker", "t", 2)
    given.gpu("t", 0, 100, "ray/worker", used_mib=3072)
    given.gpu("t", 1, 50, "ray/worker", used_mib=3072)
    given.node("s", "shared", 4)
    given.pod("ann/shared", "s")
    given.pod("bob/shared", "s")
    given.gpu("s", 0, 25, "ann/shared", used_mib=2048)
    given.node("m", "mig", 2)
    given.pod("ann/instance", "m")
    given.gpu("m", 0, 0, "ann/instance", mig=1)
    given.gpu("m", 0, 0, mig=2, used_mib=0)
    given.pod("bob/next", None, phase="Pending")
    for name, amount in {"GPU": 2, "CPU": 8}.items():
        given.add("ray_resources", amount, Name=name, State="USED", pod="worker")


def queries(dashboard, pool=".*", namespace=".*"):
    """Each panel's queries, as Grafana sends them. Adding zero drops the names of series."""
    return {
        panel["title"]: [
            f"({target['expr'].replace('$pool', pool).replace('$namespace', namespace)}) + 0"
            for target in panel["targets"]
        ]
        for panel in dashboard["panels"]
        if panel["type"] != "row"
    }


def check(given, asked, expected):
    pairs = [pair for title, answers in expected.items() for pair in zip(asked[title], answers, strict=True)]
    given.expect(dict(pairs))


def by(label, **values):
    return {selector(**{label: name}): value for name, value in values.items()}


def each_gpu(*values):
    gpus = [("t", "train", 0, ""), ("t", "train", 1, ""), ("s", "shared", 0, "")]
    gpus += [("m", "mig", 0, 1), ("m", "mig", 0, 2)]
    return {
        selector(node=node, pool=pool, gpu=gpu, **({"GPU_I_ID": mig} if mig else {})): value
        for (node, pool, gpu, mig), value in zip(gpus, values, strict=True)
    }


def test_every_panel_of_a_cluster_at_work(given, dashboard):
    at_work(given)
    cards = [selector(node=node, gpu=gpu) for node, gpu in (("t", 0), ("t", 1), ("s", 0), ("m", 0))]
    expected = {
        "GPUs": [{"{}": 5}],
        "Held": [{"{}": 3.5}],
        "Idle": [{"{}": 2}],
        "Held and idle": [{"{}": 1}],
        "Pods waiting": [{"{}": 1}],
        "Alerts": [{"{}": 1}],
        "Use by pool": [by("pool", train=0.75, shared=0.25, mig=0)],
        "Memory by pool": [by("pool", train=0.75, shared=0.5, mig=0.125)],
        "Idle GPUs by pool": [by("pool", train=0, shared=0, mig=2, spare=0)],
        "GPUs by pool": [
            by("pool", train=2, shared=1, mig=2, spare=0),
            by("pool", train=2, shared=0.5, mig=1, spare=0),
        ],
        "Ready nodes by pool": [
            by("pool", train=1, shared=1, mig=1, spare=0),
            by("pool", train=4, shared=2, mig=1, spare=3),
        ],
        "Use by namespace": [by("namespace", ray=0.75, ann=0.05, bob=0.25)],
        "Memory by namespace": [by("namespace", ray=6 * GIB, ann=GIB)],
        "Idle GPUs by namespace": [by("namespace", ray=0, ann=1, bob=0)],
        "GPUs held by namespace": [by("namespace", ray=2, ann=1.25, bob=0.25)],
        "Pods that hold idle GPUs": [{selector(namespace="ann", pod="instance", node="m", pool="mig"): 1}],
        "Use": [each_gpu(1, 0.5, 0.25, 0, 0)],
        "Memory": [each_gpu(3 * GIB, 3 * GIB, 2 * GIB, GIB, 0)],
        "Temperature": [dict.fromkeys(cards, 60)],
        "Power": [dict.fromkeys(cards, 70)],
        "Ray's GPUs": [by("State", USED=2)],
        "Ray's CPUs": [by("State", USED=8)],
    }
    assert expected.keys() == queries(dashboard).keys()
    check(given, queries(dashboard), expected)


def test_the_variables_narrow_it(given, dashboard):
    at_work(given)
    expected = {
        "GPUs": [{"{}": 3}],
        "Held": [{"{}": 0.25}],
        "Alerts": [{"{}": 0}],
        "Temperature": [{selector(node=node, gpu=gpu): 60 for node, gpu in (("t", 0), ("t", 1), ("s", 0))}],
        "Use by namespace": [by("namespace", ann=0.25)],
    }
    check(given, queries(dashboard, "(train|shared)", "ann"), expected)


def test_pools_at_zero_read_as_zero_and_can_be_chosen(given, dashboard):
    given.node("system", "cpu", None)
    zeros = by("pool", train=0, shared=0, mig=0, spare=0)
    totals = [panel["title"] for panel in dashboard["panels"] if panel["type"] == "stat"]
    check(given, queries(dashboard), {"GPUs by pool": [zeros, zeros], **dict.fromkeys(totals, ({"{}": 0},))})
    given.expect({f"{choices(dashboard)['pool']} * 0": zeros})


def choices(dashboard):
    asked = [
        re.fullmatch(r"label_values\((.+), (\w+)\)", one["query"]) for one in dashboard["templating"]["list"]
    ]
    return {found[2]: f"group by ({found[2]}) ({found[1]})" for found in asked if found}


def test_the_namespaces_on_offer_are_those_that_hold_gpus(given, dashboard):
    at_work(given)
    given.expect({choices(dashboard)["namespace"]: by("namespace", ray=1, ann=1, bob=1)})


def test_panels_fill_the_grid_and_do_not_overlap(dashboard):
    def cells(x, y, w, h):
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    areas = [cells(**panel["gridPos"]) for panel in dashboard["panels"]]
    assert not any(first & second for first, second in combinations(areas, 2))
    covered = set().union(*areas)
    assert covered == cells(0, 0, 24, max(row for _, row in covered) + 1)
