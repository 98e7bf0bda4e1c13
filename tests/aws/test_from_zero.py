"""Every empty pool can wake: the real scheduler places our pods on the node that the autoscaler imagines."""

import pytest

from gpuyard.components.addons.kubeflow.gpu_pods import torch_runtimes
from gpuyard.components.addons.ray.spec import ray_cluster_spec
from gpuyard.components.health.all_reduce import all_reduce_objects
from gpuyard.components.health.gpu_job import check_job
from gpuyard.components.kube import condition, wait_for
from gpuyard.config import parse
from gpuyard.config.efa import has_efa
from support import upstream
from support.clusters import make_namespace, place
from support.stacks import planned
from support.stand_ins.aws_account import acceptance, eks, gpu_pool
from support.stand_ins.cluster_autoscaler import preferred, template_node

ODD_POOLS = {
    "mig": gpu_pool("p4d.24xlarge", gpu={"mig": "1g.5gb"}),
    "fraction": gpu_pool("g6f.xlarge"),
    "mixed": gpu_pool(instanceTypes=["g5.4xlarge", "g6.xlarge"], taints=["team:NoExecute"]),
}
STACKS = {
    "eks-autoscale": lambda: acceptance("eks-autoscale"),
    "eks-platform": lambda: acceptance("eks-platform"),
    "eks-training": lambda: acceptance("eks-training"),
    "odd": lambda: parse(eks(ODD_POOLS) | {"gpu": {"stack": "operator"}}),
}


def groups_of(graph):
    return {each.name.removeprefix("main-"): each.inputs for each in graph.all(":NodeGroup")}


def add_node(kube, node):
    path = f"/api/v1/nodes/{kube.create('/api/v1/nodes', node)['metadata']['name']}"
    # The API server taints a new node as not ready.
    kube.patch(path, {"spec": node["spec"]})


def lands_on(kube, specs, namespace):
    """The node of each pod. They are deleted afterwards."""
    nodes = [place(kube, spec, namespace)["spec"].get("nodeName") for spec in specs]
    kube.delete(f"/api/v1/namespaces/{namespace}/pods", gracePeriodSeconds="0")
    return nodes


def asking(pool, limits):
    container = {"name": "job", "image": "job", "resources": {"limits": limits}}
    return {"nodeSelector": dict(pool.selector), "tolerations": pool.tolerations, "containers": [container]}


@pytest.mark.engine
@pytest.mark.parametrize("name", STACKS)
def test_the_gpu_check_and_rays_workers_fit_each_template(plane, name):
    stack, kube = STACKS[name](), plane.kube()
    groups = groups_of(planned(stack))
    make_namespace(kube, name)
    kube.delete("/api/v1/nodes")
    workers = {
        each["groupName"]: each
        for each in ray_cluster_spec(stack.ray, stack.layout, None)["workerGroupSpecs"]
    }
    empty = [pool for pool in stack.layout if pool.min == 0]
    assert len(empty) >= 2
    for pool in empty:
        add_node(kube, template_node(pool.name, groups[pool.name]))
    for pool in empty:
        check = check_job(pool, name, "python", None)["spec"]["template"]["spec"]
        whole = asking(
            pool, {"nvidia.com/gpu": pool.gpu.allocatable, "ephemeral-storage": f"{pool.disk_gib * 3 // 4}Gi"}
        )
        specs = [check, workers[pool.name]["template"]["spec"], whole]
        if has_efa(pool):
            (runtime, _) = torch_runtimes([pool], None)
            jobs = [
                runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"],
                all_reduce_objects(pool, "torch", None, 60)[1],
            ]
            specs += [job["spec"]["template"]["spec"] for job in jobs]
            specs.append(asking(pool, {"ephemeral-storage": "20Ti"}))
        for spec in specs:
            assert lands_on(kube, [spec], name) == [pool.name]


@pytest.mark.engine
def test_without_our_tags_the_pool_would_never_wake(plane):
    stack, kube = acceptance("eks-platform"), plane.kube()
    (pool,) = [pool for pool in stack.layout if pool.name == "notebooks"]
    make_namespace(kube, "untagged")
    kube.delete("/api/v1/nodes")
    add_node(kube, template_node("untagged", groups_of(planned(stack))[pool.name] | {"tags": {}}))
    pod = place(kube, asking(pool, {"nvidia.com/gpu": 4, "ephemeral-storage": "1Gi"}), "untagged", seconds=0)
    path = f"/api/v1/namespaces/untagged/pods/{pod['metadata']['name']}"

    def refused_for_both():
        reason = condition(kube.get(path), "PodScheduled").get("message", "")
        return "Insufficient nvidia.com/gpu" in reason and "Insufficient ephemeral-storage" in reason

    assert wait_for(refused_for_both, 60)


def test_reservations_then_spot_then_on_demand():
    pools = {
        "train": gpu_pool(),
        "train-spot": gpu_pool(capacity="spot"),
        "train-spot-x": gpu_pool(),
        "held": gpu_pool(reservation="cr-0123456789abcdef0", zone="us-east-1a"),
        "open": gpu_pool(capacity="spot", dedicated=False),
    }
    graph = planned(eks(pools))
    groups, values = groups_of(graph), graph.releases["cluster-autoscaler"].inputs["values"]

    def first(*names):
        return preferred(values["expanderPriorities"], {name: groups[name] for name in names})

    assert first("train", "train-spot", "held") == {"held"}
    assert first("train", "train-spot", "train-spot-x") == {"train-spot"}
    assert first("system", "open") == {"system"}


@pytest.mark.contract
def test_the_values_are_the_charts_and_the_users_come_last():
    graph = planned(eks(autoscaler={"idleMinutes": 3, "values": {"extraArgs": {"expander": "random"}}}))
    values = graph.releases["cluster-autoscaler"].inputs["values"]
    upstream.check_values("cluster-autoscaler", values, free_form=["extraArgs"])
    assert (values["extraArgs"]["expander"], values["extraArgs"]["scale-down-unneeded-time"]) == (
        "random",
        "3m",
    )
