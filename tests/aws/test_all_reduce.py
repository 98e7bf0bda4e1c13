"""`gpuyard verify`'s all-reduce: its program under real torchrun on CPUs, and its Job on a sandbox."""

from dataclasses import replace
from pathlib import Path

import pytest

from gpuyard.components.checks import OnlyScheduled, Skipped
from gpuyard.components.deployed import Deployed
from gpuyard.components.health.all_reduce import _verdict, all_reduce_checks, all_reduce_objects
from gpuyard.components.health.all_reduce_probe import network_of, verdict
from gpuyard.config import parse
from gpuyard.config.problems import Failure
from support.clusters import make_namespace, set_pools
from support.ray_processes import island
from support.stacks import planned, sandbox
from support.stand_ins.aws_account import eks, gpu_pool

PLUGIN = "NCCL INFO NET/OFI Selected provider is {} (found 32 nics)\nNCCL INFO Using network {}\n"


@pytest.mark.parametrize(
    ("log", "network"),
    [
        (PLUGIN.format("efa", "Libfabric"), "EFA"),
        (PLUGIN.format("efa", "AWS Libfabric").replace("provider", "Provider"), "EFA"),
        (PLUGIN.format("efa", "Socket"), "TCP"),
        (PLUGIN.format("tcp", "Libfabric"), "TCP"),
        ("NCCL INFO Using network IB\n", "IB"),
        ("", "an unknown network"),
    ],
)
def test_the_network_is_read_from_nccls_log(log, network):
    assert network_of(log) == network


def test_every_rank_must_have_the_right_sums_and_the_right_network():
    good = {"wrong": 0, "seconds": 0.01, "network": "EFA"}
    slow = good | {"seconds": 0.5}
    assert verdict([good] * 3 + [slow], 10**9, "efa") == (
        True,
        "right sums on 4 ranks over EFA, 3.00 GB/s of bus bandwidth",
    )
    passed, line = verdict([good, good | {"wrong": 1}], 1, "any")
    assert not passed and "wrong on rank 1 of 2" in line
    mixed = [good, good | {"network": "TCP"}]
    assert verdict(mixed, 1, "any")[0] and not verdict(mixed, 1, "efa")[0]


@pytest.mark.contract
@pytest.mark.parametrize(
    ("efa", "said"), [(False, "right sums on 2 ranks over TCP"), (True, "did not use EFA")]
)
def test_the_jobs_command_runs_across_two_launchers(efa, said):
    (pool,) = parse(eks({"p": gpu_pool("g6.8xlarge", efa=efa)})).gpu_pools
    service, job = all_reduce_objects(pool, "image", None, 600)
    pod = job["spec"]["template"]["spec"]
    assert pod["subdomain"] == service["metadata"]["name"]
    first_pod = f"{job['metadata']['name']}-0.{pod['subdomain']}"

    def command(index):
        given = {
            "$(JOB_COMPLETION_INDEX)": str(index),
            first_pod: "127.0.0.1",
            "/dev/termination-log": f"report{index}",
        }
        words = pod["containers"][0]["command"]
        for old, new in given.items():
            words = [word.replace(old, new) for word in words]
        return [*words, "1"]

    with island() as place:
        nodes = [place.start(f"node{index}", *command(index)) for index in (0, 1)]
        for index, node in enumerate(nodes):
            assert node.wait(900) == int(efa), node.log.read_text()
            assert said in (place.folder / f"report{index}").read_text()


POOLS = {
    "cpu": {"count": 1},
    "pair": {"count": 2, "gpu": {"count": 2}},
    "empty": {"min": 0, "max": 2, "gpu": {"count": 1}},
    "single": {"count": 1, "gpu": {"count": 1}},
    "sliced": {"count": 2, "gpu": {"count": 1, "timeSlicing": 2}},
}


def test_its_job_takes_two_whole_nodes_and_wakes_none_unasked(plane):
    stack, kube = parse(sandbox(pools=POOLS)), plane.kube()
    set_pools(plane, stack.layout)
    make_namespace(kube, "verify")
    outputs = planned(stack).plan.outputs | {"kubeconfig": plane.kubeconfig_path.read_text()}
    deployed = Deployed(Path(), "dev", outputs, stack, 300, "verify", may_scale=True)
    checks = {check.name: check for check in all_reduce_checks(deployed)}
    assert list(checks) == ["all-reduce on empty", "all-reduce on pair"]
    assert list(all_reduce_checks(replace(deployed, only_pools=frozenset(["cpu"])))) == []
    with pytest.raises(Skipped, match="2 idle nodes, and the pool has 0"):
        checks["all-reduce on empty"].run()
    with pytest.raises(OnlyScheduled):
        checks["all-reduce on pair"].run()
    assert (
        kube.items("/apis/batch/v1/namespaces/verify/jobs")
        == kube.items("/api/v1/namespaces/verify/services")
        == []
    )

    def pod(phase, message):
        return {
            "status": {"phase": phase, "containerStatuses": [{"state": {"terminated": {"message": message}}}]}
        }

    real = replace(deployed, outputs=outputs | {"simulated": False})
    assert _verdict(real, {}, [pod("Succeeded", "right sums")] * 2) == "right sums"
    with pytest.raises(Failure, match="did not use EFA"):
        _verdict(real, {}, [pod("Running", ""), pod("Failed", "NCCL did not use EFA")])
