import pytest

from gpuyard.components.addons.ray.sizing import worker_size
from gpuyard.components.addons.ray.spec import ray_cluster_spec
from gpuyard.config import parse
from support.stacks import planned, sandbox

POOLS = {
    "cpu": {"count": 2, "cpus": 4, "memoryGiB": 16},
    "big": {"min": 0, "max": 3, "cpus": 48, "memoryGiB": 192, "gpu": {"count": 4}},
    "sliced": {"min": 0, "max": 2, "cpus": 8, "memoryGiB": 32, "gpu": {"timeSlicing": 4}},
    "unmeasured": {"gpu": {"count": 2}},
}


def spec(**ray):
    stack = parse(sandbox(pools=POOLS, ray={"enabled": True, **ray}))
    return ray_cluster_spec(stack.ray, stack.layout, None)


def groups(**ray):
    return {group["groupName"]: group for group in spec(**ray)["workerGroupSpecs"]}


def container(group):
    return group["template"]["spec"]["containers"][0]


def test_each_pool_gets_a_group_that_scales_from_zero_to_what_its_nodes_hold():
    found = {
        name: (
            group["minReplicas"],
            group["maxReplicas"],
            container(group)["resources"]["limits"].get("nvidia.com/gpu"),
        )
        for name, group in groups().items()
    }
    assert found == {
        "cpu": (0, 2, None),
        "big": (0, 3, "4"),
        "sliced": (0, 8, "1"),
        "unmeasured": (0, 1, "2"),
    }
    assert list(groups(pools=["big"])) == ["big"]


@pytest.mark.parametrize(("cpus", "gib", "slices"), [(4, 16, 1), (4, 16, 4), (8, 32, 7), (192, 2048, 1)])
def test_a_nodes_workers_use_most_of_it_and_leave_room_for_its_daemons(cpus, gib, slices):
    pools = {"cpu": {}, "p": {"cpus": cpus, "memoryGiB": gib, "gpu": {"timeSlicing": slices}}}
    stack = parse(sandbox(pools=pools))
    size = worker_size(stack.layout[1], stack.ray.head)
    assert 0.7 * cpus <= size.per_node * size.millicpus / 1000 <= cpus - 0.75
    assert 0.7 * gib <= size.per_node * size.mib / 1024 <= gib - 3


def test_a_worker_on_a_node_of_unknown_size_is_not_capped():
    assert "memory" not in container(groups()["unmeasured"])["resources"]["limits"]


def test_the_head_runs_no_tasks_sees_no_gpu_and_is_not_exposed():
    head = spec()["headGroupSpec"]
    assert (head["serviceType"], head["rayStartParams"]["num-cpus"]) == ("ClusterIP", "0")
    hidden = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
    assert hidden in container(head)["env"]
    assert hidden in container(groups()["cpu"])["env"]
    assert hidden not in container(groups()["big"])["env"]


def test_every_pod_has_shared_memory():
    for group in [spec()["headGroupSpec"], *groups().values()]:
        (mount,) = [mount for mount in container(group)["volumeMounts"] if mount["mountPath"] == "/dev/shm"]
        assert {"name": mount["name"], "emptyDir": {"medium": "Memory"}} in group["template"]["spec"][
            "volumes"
        ]


def test_images():
    assert container(groups()["big"])["image"] == container(groups()["cpu"])["image"] + "-cu128"
    assert {container(group)["image"] for group in groups(image="me/ray:1").values()} == {"me/ray:1"}
    assert container(groups(image="me/ray:1", gpuImage="me/ray:cuda")["big"])["image"] == "me/ray:cuda"


def test_the_token_and_the_users_environment_are_secrets():
    graph = planned(sandbox(ray={"enabled": True, "env": {"HF_TOKEN": "hunter2"}}))
    auth = graph.one("RayCluster").inputs["spec"]["authOptions"]
    secrets = {secret.inputs["metadata"]["name"]: secret for secret in graph.all("v1:Secret")}
    assert auth["mode"] == "token"
    assert graph.waits_for(graph.one("RayCluster"), secrets[auth["secretName"]])
    assert "hunter2" not in str(graph.plan)


def test_up_waits_for_the_head_only_where_one_can_run():
    def waits(cluster, **ray):
        ray_cluster = planned(sandbox(cluster=cluster, ray={"enabled": True, **ray})).one("RayCluster")
        return "pulumi.com/waitFor" in (ray_cluster.inputs["metadata"].get("annotations") or {})

    assert waits({"target": "existing"})
    assert not waits({"target": "existing"}, wait=False)
    assert not waits({"target": "sandbox"})
