"""What a rehearsal says of Kueue's verdict. tests/teams/test_on_kueue.py shows the same on the real one."""

import pytest

from gpuyard.components.addons.teams import Teams
from gpuyard.components.footprint import PodSet, Workload
from gpuyard.config import parse
from support.stacks import sandbox

STACK = parse(
    sandbox(
        pools={
            "cpu": {},
            "big": {"count": 2, "gpu": {"count": 4}},
            "spot": {"count": 2, "gpu": {"count": 1}},
            "kept": {"count": 1, "gpu": {"count": 1}, "taints": ["kept=yes"]},
        },
        teams={"a": {"gpus": {"big": 6, "kept": 1}}, "b": {"gpus": {"big": 2, "spot": 2}}},
    )
)


@pytest.fixture
def admit():
    return Teams.footprint(STACK).admit


def job(team, count, gpus, pool=None, kind="Job", labels=None, spec=None, **pod):
    pod |= {"containers": [{"resources": {"limits": {"nvidia.com/gpu": gpus}}}]}
    pod |= {"nodeSelector": {"gpuyard.io/pool": pool}} if pool else {}
    obj = {
        "kind": kind,
        "metadata": {"name": "x", "namespace": f"team-{team}", "labels": labels},
        "spec": spec,
    }
    return Workload(obj, [PodSet("main", {"spec": pod}, count)], suspended=True)


def test_an_admitted_job_is_sent_to_its_pool(admit):
    workload = job("a", 3, 2)
    assert "within the team's share: 6 of big" in admit(workload).message
    spec = workload.pod_sets[0].template["spec"]
    assert (workload.suspended, spec["nodeSelector"]["gpuyard.io/pool"]) == (False, "big")
    assert [each["key"] for each in spec["tolerations"]] == ["nvidia.com/gpu"]


def test_a_share_of_another_pool_comes_before_borrowing(admit):
    assert "share: 2 of big" in admit(job("b", 1, 2)).message
    assert "share: 2 of spot" in admit(job("b", 2, 1)).message
    assert "3 of big, with 3 borrowed" in admit(job("b", 3, 1)).message


def test_a_share_that_is_lent_out_is_still_given_and_a_gang_beyond_it_waits(admit):
    assert admit(job("b", 4, 2)).admitted
    gang = job("a", 4, 2)
    assert "waits whole" in admit(gang).message
    assert gang.suspended
    assert admit(job("a", 3, 2)).admitted


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (job("a", 3, 4), "all teams together have 8 of big, 2 of spot"),
        (job("a", 1, 1, "cpu"), "no shared pool"),
        (job("a", 1, 1, "kept"), "no shared pool"),
        (job("a", 1, 1, labels={"kueue.x-k8s.io/queue-name": "b"}), "Remove the label"),
        (job("a", 1, 1, labels={"kueue.x-k8s.io/priority-class": "top"}), "low, normal, high"),
        (job("a", 1, 1, kind="RayJob", spec={"rayClusterSpec": {"x": 1}}), "shutdownAfterJobFinishes"),
        (job("a", 1, 1, kind="RayCluster", spec={"enableInTreeAutoscaling": True}), "elastic-job"),
    ],
)
def test_what_is_never_admitted_is_told_why(admit, workload, words):
    verdict = admit(workload)
    assert not verdict.admitted
    assert words in verdict.message


def test_a_tainted_pool_takes_a_job_that_tolerates_it(admit):
    assert (
        "1 of kept"
        in admit(job("a", 1, 1, "kept", tolerations=[{"key": "kept", "operator": "Exists"}])).message
    )


def test_no_gpu_means_no_wait_and_no_team_no_verdict(admit):
    assert admit(job("a", 100, 0)).admitted
    assert admit(job("nobody", 1, 1)) is None
