"""Pools for training over several nodes: EFA, local disks, parallel pulls and repair."""

import email
import json
from base64 import b64decode

import pytest
import yaml

from gpuyard.components.addons.kubeflow.gpu_pods import torch_runtimes
from gpuyard.components.clusters.eks.autoscaler import RESOURCE_TAG
from gpuyard.components.clusters.eks.efa import interfaces
from gpuyard.config import parse
from support import upstream
from support.stacks import planned, problems
from support.stand_ins.aws_account import OWN_AMI, StandInAccount, acceptance, eks, gpu_pool

EFA = {"vpc.amazonaws.com/efa": "32", "hugepages-2Mi": "5120Mi", "nvidia.com/gpu": "8"}


@pytest.fixture(scope="module")
def plan():
    return planned(acceptance("eks-training"))


def boot_parts(graph, pool):
    data = b64decode(graph.one(":LaunchTemplate", f"main-{pool}").inputs["userData"])
    return {
        part.get_content_type(): part.get_payload() for part in email.message_from_bytes(data).get_payload()
    }


def test_an_efa_pool_has_one_zone_a_placement_group_and_a_group_open_to_itself(plan):
    (nodes,) = [each for each in plan.all(":NodeGroup") if "h100" in each.name]
    template, own = plan.one(":LaunchTemplate", "main-h100"), plan.one(":SecurityGroup")
    assert len(nodes.inputs["subnetIds"]) == 1 and nodes.inputs["scalingConfig"]["maxSize"] == 4
    assert template.inputs["placement"]["groupName"] == plan.one(":PlacementGroup").inputs["name"]
    assert set(template.sources["networkInterfaces"]) == {own.urn, plan.one("eks/cluster:Cluster").urn}
    for rule in (plan.one("IngressRule"), plan.one("EgressRule")):
        assert rule.sources["securityGroupId"] == rule.sources["referencedSecurityGroupId"] == (own.urn,)
        assert rule.inputs["ipProtocol"] == "-1" and plan.waits_for(nodes, rule)
    leftovers = plan.one("EksLeftovers")
    assert plan.waits_for(plan.one("eks/cluster:Cluster"), leftovers)
    assert all(plan.waits_for(leftovers, held) for held in [own, *plan.all(":Subnet")])
    assert not {"networkInterfaces", "placement"} & plan.one(":LaunchTemplate", "main-l4").inputs.keys()


@pytest.mark.parametrize(
    ("kind", "places"),
    [
        ("g6e.8xlarge", [(0, 1)]),
        ("p5.48xlarge", [(0, 1), *((card, 0) for card in range(1, 32))]),
        ("p6-b300.48xlarge", [(card, 0) for card in range(1, 17)]),
    ],
)
def test_a_node_gets_every_efa_of_its_type(kind, places):
    pool = parse(eks({"p": gpu_pool(kind, efa=True)})).pools["p"]
    first, *rest = [
        (i["network_card_index"], i["device_index"], i["interface_type"]) for i in interfaces(pool, [])
    ]
    assert first == (0, 0, "interface") and rest == [(*place, "efa-only") for place in places]


def test_the_node_is_set_up_as_the_autoscaler_is_told(plan):
    parts, tags = boot_parts(plan, "h100"), plan.one(":NodeGroup", "main-h100").inputs["tags"]
    assert yaml.safe_load(parts["application/node.eks.aws"])["spec"] == {
        "instance": {"localStorage": {"strategy": "RAID0"}},
        "featureGates": {"FastImagePull": True},
    }
    assert (
        f"vm.nr_hugepages={int(tags[f'{RESOURCE_TAG}hugepages-2Mi']) >> 21} " in parts["text/x-shellscript"]
    )
    assert 0.85 < int(tags[f"{RESOURCE_TAG}ephemeral-storage"][:-2]) * 2**20 / 30400e9 < 0.9
    assert list(boot_parts(plan, "l4")) == ["text/x-shellscript"]


def test_rays_workers_and_the_trainer_runtime_request_the_network(plan):
    groups = {each["groupName"]: each for each in plan.one(":RayCluster").inputs["spec"]["workerGroupSpecs"]}
    limits = {
        name: each["template"]["spec"]["containers"][0]["resources"]["limits"]
        for name, each in groups.items()
    }
    assert EFA.items() <= limits["h100"].items() and "hugepages-2Mi" not in limits["l4"]
    runtimes = {
        each["metadata"]["name"]: json.dumps(each)
        for each in torch_runtimes(acceptance("eks-training").gpu_pools, None)
    }
    assert {name for name, text in runtimes.items() if "amazonaws.com/efa" in text} == {"torch-h100"}
    assert "deep-learning-containers" in runtimes["torch-h100"]
    assert plan.releases["nvidia-device-plugin"].inputs["values"]["mofedEnabled"] is False
    assert any("ray.gpuImage" in warning and "aws-ofi-nccl" in warning for warning in plan.plan.warnings)


@pytest.mark.contract
def test_the_plugins_values_are_its_charts(plan):
    upstream.check_values(
        "aws-efa-k8s-device-plugin", plan.releases["aws-efa-k8s-device-plugin"].inputs["values"]
    )


def test_a_reservation_takes_no_placement_group_and_repair_reads_tainted_nodes():
    pool = gpu_pool("p5.48xlarge", efa=True, autoRepair=True, reservation="cr-00000001", zone="us-east-1f")
    graph = StandInAccount().up(eks({"p": pool}))
    assert (
        not graph.all(":PlacementGroup")
        and graph.one(":LaunchTemplate", "main-p").inputs["networkInterfaces"]
    )
    repairs = {each.name: each.inputs["nodeRepairConfig"]["enabled"] for each in graph.all(":NodeGroup")}
    assert repairs == {"main-p": True, "main-system": False}
    agent = json.loads(graph.one(":Addon", "main-eks-node-monitoring-agent").inputs["configurationValues"])
    assert [each["key"] for each in agent["dcgmAgent"]["tolerations"]] == ["nvidia.com/gpu"]


@pytest.mark.parametrize(
    ("pool", "key", "cure"),
    [
        (gpu_pool("g6.xlarge", efa=True), "efa", "such as g6.8xlarge"),
        (gpu_pool("g9.xlarge", efa=True, gpu={"count": 1}), "efa", "--types"),
        (gpu_pool(instanceTypes=["p4d.24xlarge", "p5.48xlarge"], efa=True), "efa", "differ"),
        (gpu_pool("g6.8xlarge", efa=True, gpu={"timeSlicing": 2}), "efa", "timeSlicing"),
        (gpu_pool("g5g.xlarge", localDisks=True), "localDisks", "no NVMe"),
        (gpu_pool(localDisks=True, image={"id": OWN_AMI, "family": "ubuntu"}), "localDisks", "Amazon Linux"),
        (gpu_pool("g7.8xlarge", image={"release": "1.36.1-20260801"}), "image.release", "20260917"),
    ],
)
def test_what_a_type_cannot_have_is_refused(pool, key, cure):
    assert cure in problems(eks({"p": pool}))[f"gpuyard:pools.p.{key}"]


def test_efa_needs_private_nodes():
    said = problems(eks({"p": gpu_pool("p5.48xlarge", efa=True)}, network={"nat": "none"}))
    assert "network.nat" in said["gpuyard:pools.p.efa"]


@pytest.mark.parametrize(
    ("settings", "warned"),
    [({}, True), ({"efa": False}, False), ({"max": 1}, False), ({"instanceTypes": "g6.xlarge"}, False)],
)
def test_several_nodes_that_could_have_efa_get_a_warning(settings, warned):
    said = " ".join(parse(eks({"p": gpu_pool("p5.48xlarge") | settings})).warnings())
    assert ("could have EFA" in said) == warned
