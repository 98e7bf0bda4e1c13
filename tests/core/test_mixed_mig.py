"""One pool with mixed MIG profiles, and everything that must agree with it."""

import json
from pathlib import Path

import pytest
import yaml

from gpuyard.components.deployed import Deployed
from gpuyard.components.health.causes import allocatable_gpus
from gpuyard.config import parse
from support.stacks import planned, problems, sandbox

BIG, SMALL, PLAIN = "nvidia.com/mig-3g.40gb", "nvidia.com/mig-1g.10gb", "nvidia.com/gpu"
MIXED = {"count": 2, "model": "h100", "mig": {"1g.10gb": 4, "3g.40gb": 1}}
STACK = sandbox(
    pools={
        "cpu": {"count": 2},
        "mixed": {"gpu": MIXED},
        "sliced": {"gpu": {"mig": {"2g.20gb": 1, "4g.40gb": 1}, "timeSlicing": 2}},
        "even": {"gpu": {"mig": "1g.10gb", "memoryGiB": 40}},
        "whole": {"gpu": {}},
    },
    gpu={"stack": "operator"},
    ray={"enabled": True, "pools": ["mixed"]},
    kubeflow={"enabled": True, "users": [{"email": "a@example.com", "gpus": 1}]},
    tenants={"team": {"gpus": 0}},
)


@pytest.fixture(scope="module")
def graph():
    return planned(STACK)


def test_each_pools_labels_name_its_layout_and_its_strategy(graph):
    values = graph.releases["gpu-operator"].inputs["values"]
    layouts = yaml.safe_load(values["migManager"]["config"]["data"]["config.yaml"])["mig-configs"]
    configs = values["devicePlugin"]["config"]
    found = {}
    for pool in parse(STACK).gpu_pools:
        (layout,) = layouts[pool.labels.get("nvidia.com/mig.config", "all-disabled")]
        name = pool.labels.get("nvidia.com/device-plugin.config", configs["default"])
        config = yaml.safe_load(configs["data"][name])
        shared = config.get("sharing", {}).get("timeSlicing", {}).get("resources", [])
        found[pool.name] = (
            layout.get("mig-devices"),
            config["flags"]["migStrategy"],
            [r["name"] for r in shared],
        )
    assert found == {
        "mixed": ({"3g.40gb": 1, "1g.10gb": 4}, "mixed", []),
        "sliced": (
            {"4g.40gb": 1, "2g.20gb": 1},
            "mixed",
            ["nvidia.com/mig-2g.20gb", "nvidia.com/mig-4g.40gb"],
        ),
        "even": ({"1g.10gb": 4}, "single", []),
        "whole": (None, "single", []),
    }
    # The plugin would take this over its config.
    assert values["mig"]["strategy"] == ""


def test_the_check_waits_for_every_instance_and_runs_on_the_largest(graph):
    check = graph.one("gpuyard:GpuCheck", "main-gpu-check-mixed").inputs
    assert check["job"]["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {BIG: "1"}
    node = {"status": {"allocatable": {"cpu": "8", PLAIN: "0", BIG: "2", SMALL: "8"}}}
    assert check["gpus"] == allocatable_gpus(node) == 10


def test_verify_learns_the_profiles_from_the_outputs(graph):
    pools = {pool.name: pool for pool in Deployed(Path(), "dev", graph.plan.outputs).pools}
    assert list(pools["mixed"].gpu.resources.items()) == [(BIG, 2), (SMALL, 8)]
    assert pools["even"].gpu.resources == {PLAIN: 4}


def test_ray_has_a_worker_group_for_each_profile(graph):
    def summary(group):
        limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
        own = json.loads(group["rayStartParams"]["resources"].strip("'"))
        return group["groupName"], group["maxReplicas"], limits, sorted(own)

    assert list(map(summary, graph.one("RayCluster").inputs["spec"]["workerGroupSpecs"])) == [
        ("mixed", 2, {BIG: "1"}, ["mig-3g.40gb", "pool-mixed"]),
        ("mixed-1g-10gb", 8, {SMALL: "1"}, ["mig-1g.10gb", "pool-mixed"]),
    ]


def test_no_profile_is_a_way_round_a_quota(graph):
    user = graph.releases["kubeflow-user-a-example-com"].inputs["values"]["data"]
    of_user = user["Profile/kubeflow-a-example-com"]["spec"]["resourceQuotaSpec"]["hard"]
    of_tenant = graph.one("ResourceQuota").inputs["spec"]["hard"]
    for name in (PLAIN, BIG, SMALL):
        assert (of_user[f"requests.{name}"], of_tenant[f"requests.{name}"]) == ("1", "0")


def test_notebooks_and_training_jobs_can_ask_for_the_profiles(graph):
    gpus = graph.releases["kubeflow-notebooks"].inputs["values"]["settings"]["gpus"]["value"]
    assert gpus["vendor"] == PLAIN and {BIG, SMALL} <= {vendor["limitsKey"] for vendor in gpus["vendors"]}
    runtimes = graph.releases["kubeflow-trainer-runtimes"].inputs["values"]["objects"]
    assert BIG in json.dumps(runtimes["ClusterTrainingRuntime/torch-mixed"])
    assert '"mixed"' not in json.dumps(runtimes["ClusterTrainingRuntime/torch-gpu"])


def test_one_layout_name_for_two_counts_is_refused_with_the_cure():
    def stack(small):
        pools = {"cpu": {}, "a": {"gpu": {"mig": "1g.10gb"}}, "b": {"gpu": {"mig": small, "memoryGiB": 40}}}
        return sandbox(pools=pools | {"c": {"gpu": MIXED}}, gpu={"stack": "operator"})

    assert "Write {1g.10gb: 4}" in problems(stack("1g.10gb"))["gpuyard:pools.b.gpu.mig"]
    assert parse(stack({"1g.10gb": 4})).gpu_pools[1].gpu.resources == {PLAIN: 4}


def test_the_eks_autoscaler_is_not_told_to_wait_for_a_plain_gpu():
    pools = {"cpu": {"instanceTypes": ["m6i.large"]}}
    pools |= {"mixed": {"instanceTypes": ["p5.48xlarge"], "gpu": {"mig": MIXED["mig"]}}}
    pools |= {"whole": {"instanceTypes": ["p5.48xlarge"]}}
    cluster = {"target": "eks", "allowedCidrs": ["8.8.8.8/32"]}
    stack = parse(
        {"aws:region": "us-east-1", "cluster": cluster, "pools": pools, "gpu": {"stack": "operator"}}
    )
    assert [pool.name for pool in stack.layout if "k8s.amazonaws.com/accelerator" in pool.labels] == ["whole"]
