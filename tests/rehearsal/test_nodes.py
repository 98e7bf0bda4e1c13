"""One description of a pool's node, held against what real nodes report."""

from itertools import islice

import pytest

from gpuyard.components.addons.ray.sizing import worker_size
from gpuyard.components.clusters.eks.autoscaler import RESOURCE_TAG, template_tags
from gpuyard.components.sandbox import nodes as simulated
from gpuyard.config import parse
from gpuyard.config.nodes import Node


def on_eks(**settings):
    pools = {"system": {"instanceTypes": ["m6i.large"]}, "work": {"min": 0, "max": 5, **settings}}
    stack = parse({"aws:region": "us-east-1", "cluster": {"target": "eks"}, "pools": pools})
    return stack, stack.layout[1]


def simulated_labels(stack, pool, count):
    described = simulated.describe([pool], nodes_of=lambda pool: stack.cluster.nodes(stack, pool))
    found = islice(simulated.pool_nodes(pool.name, described["pools"][pool.name]), count)
    return {node["metadata"]["name"]: node["metadata"]["labels"] for node in found}


@pytest.mark.parametrize(
    ("instance", "millicpus", "mib", "pods"),
    [
        ("c5.large", 1930, 3034, 29),
        # As reported in aws/karpenter-provider-aws#6611.
        ("i4i.32xlarge", 127610, 1007423, 250),
    ],
)
def test_an_eks_node_offers_what_a_real_one_does(instance, millicpus, mib, pods):
    node = Node.of(on_eks(instanceTypes=[instance])[1])
    assert (node.millicpus, node.pods) == (millicpus, pods)
    assert mib * 0.999 <= node.mib <= mib


def test_eks_caps_the_pods_of_its_own_image_alone():
    own = {"id": "ami-0123456789abcdef0", "family": "al2023"}
    pools = [on_eks(instanceTypes=["m6i.4xlarge"], **more)[1] for more in ({}, {"image": own})]
    assert [Node.of(pool).pods for pool in pools] == [110, 234]


def test_the_autoscaler_is_told_what_is_allocatable():
    _, pool = on_eks(instanceTypes=["g4dn.xlarge"], gpu={"timeSlicing": 4}, diskGiB=100)
    tags = {key.removeprefix(RESOURCE_TAG): value for key, value in template_tags(pool).items()}
    assert tags == {
        "cpu": "3920m",
        "memory": "14941Mi",
        "ephemeral-storage": "91036Mi",
        "pods": "29",
        "nvidia.com/gpu": "4",
    }


def test_the_autoscaler_is_told_no_guess():
    _, pool = on_eks(instanceTypes=["g99.xlarge"], gpu={"count": 2})
    assert {key.removeprefix(RESOURCE_TAG) for key in template_tags(pool)} == {
        "ephemeral-storage",
        "nvidia.com/gpu",
    }


@pytest.mark.parametrize("instance", ["c5.large", "c5.4xlarge", "c6i.16xlarge", "g5.xlarge", "p5.48xlarge"])
def test_a_ray_worker_leaves_room_for_daemon_sets(instance):
    stack, pool = on_eks(instanceTypes=[instance], taints=["own:NoSchedule"])
    size, node = worker_size(pool, stack.ray.head), Node.of(pool)
    assert node.mib / 2 < size.mib <= node.mib - 768
    assert node.millicpus / 2 < size.millicpus <= node.millicpus - 500


def test_an_eks_pool_s_nodes_take_turns_in_its_zones():
    stack, pool = on_eks(instanceTypes=["g5.xlarge", "g6.xlarge"], capacity="spot")
    labels = list(simulated_labels(stack, pool, 4).values())
    assert [each["topology.kubernetes.io/zone"][-1] for each in labels] == list("abca")
    assert labels[3]["node.kubernetes.io/instance-type"] == "g5.xlarge"
    assert labels[3]["eks.amazonaws.com/capacityType"] == "SPOT"
    stack, pool = on_eks(instanceTypes=["g5.xlarge"], zone="us-east-1d")
    assert {each["topology.kubernetes.io/zone"] for each in simulated_labels(stack, pool, 2).values()} == {
        "us-east-1d"
    }


def test_a_host_has_its_own_name_and_its_distribution_s_labels():
    hosts = [{"address": "192.168.1.11", "nodeName": "gpu-a"}, "192.168.1.12"]
    pools = {"control": {"role": "server", "hosts": ["192.168.1.10"]}, "l4": {"hosts": hosts}}
    stack = parse({"cluster": {"target": "k3s"}, "pools": pools})
    workers = simulated_labels(stack, stack.layout[1], 2)
    assert [each["kubernetes.io/hostname"] for each in workers.values()] == ["gpu-a", "l4.2.sandbox"]
    assert "node-role.kubernetes.io/control-plane" not in workers["gpu-a"]
    (server,) = simulated_labels(stack, stack.layout[0], 1).values()
    assert server["node-role.kubernetes.io/control-plane"] == "true"


@pytest.mark.parametrize(
    ("instance", "gpu", "product", "count"),
    [
        ("g5.12xlarge", {}, "NVIDIA-A10G", "4"),
        ("g4dn.xlarge", {"timeSlicing": 4}, "Tesla-T4-SHARED", "1"),
        ("p5.48xlarge", {}, None, "8"),
    ],
)
def test_feature_discovery_s_labels_are_there_as_far_as_they_are_known(instance, gpu, product, count):
    stack, pool = on_eks(instanceTypes=[instance], gpu=gpu)
    (labels,) = simulated_labels(stack, pool, 1).values()
    assert (labels.get("nvidia.com/gpu.product"), labels["nvidia.com/gpu.count"]) == (product, count)
    assert labels["feature.node.kubernetes.io/pci-10de.present"] == "true"
