"""Our resources, given to the real Terraform AWS provider and applied on moto. This is not AWS."""

import copy
import json
import re
import subprocess

import pytest

from support.moto_server import cli_bin, running_moto
from support.stand_ins.aws_account import (
    EVERY_SETTING,
    OWN_AMI,
    StandInAccount,
    acceptance,
    ec2,
    eks,
    gpu_pool,
)
from support.terraform import Terraform, merged

pytestmark = pytest.mark.contract

NOT_IN_MOTO = (
    ":Addon",
    ":AccessEntry",
    ":AccessPolicyAssociation",
    ":PlacementGroup",
    ":PodIdentityAssociation",
    ":Tag",
)
SUBNETS = {"subnet-0000000a": ("a", "vpc-00000001"), "subnet-0000000b": ("b", "vpc-00000001")}


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with running_moto(tmp_path_factory.mktemp("moto")) as env:
        yield env


@pytest.fixture(scope="module")
def terraform(tmp_path_factory, moto):
    return Terraform(tmp_path_factory.mktemp("terraform"), moto)


def run(stack, **account):
    account = StandInAccount(**account)
    return account.up(stack), account


@pytest.fixture(scope="module")
def accepted():
    """The acceptance stacks. They share one account, so those on EKS get names."""

    def named(stack, name):
        return stack.model_copy(update={"cluster": stack.cluster.model_copy(update={"name": name})})

    return {
        "autoscale": run(named(acceptance("eks-autoscale"), "autoscale")),
        "platform": run(named(acceptance("eks-platform"), "platform")),
        "k3s": run(acceptance("ec2-k3s")),
        "training": run(named(acceptance("eks-training"), "training")),
        "data": run(named(acceptance("eks-data"), "data"), with_addons=True),
    }


def converted(terraform, runs, leave_out=()):
    return merged(*(terraform.resources(*made, label, leave_out) for label, made in runs.items()))


def for_moto(terraform, runs):
    """The resources that moto has. Its clusters have no security group, so the VPC's default serves."""
    text = json.dumps(converted(terraform, runs, NOT_IN_MOTO))
    for theirs, ours in (("cluster_security_group_id", "default_security_group_id"), ("vpc_id", "id")):
        text = re.sub(rf"aws_eks_cluster(\.\w+)\.vpc_config\[0\]\.{theirs}", rf"aws_vpc\1.{ours}", text)
    return json.loads(text)


def test_every_resource_and_look_up_is_valid(terraform, accepted):
    runs = accepted | {
        "every": run(EVERY_SETTING),
        "lean": run(eks(network={"nat": "none"})),
        "private": run(eks(network={"subnets": list(SUBNETS)}, allowedCidrs=["10.0.0.0/8"]), subnets=SUBNETS),
        "own": run(
            ec2({"gpu": {"instanceTypes": "g6.xlarge", "image": OWN_AMI}}, subnet="subnet-0000000a"),
            subnets=SUBNETS,
        ),
    }
    _, second = run(eks(logs="audit"))
    second.up(eks())
    invokes = [
        call for account in [second, *(account for _, account in runs.values())] for call in account.invokes
    ]
    resources = converted(terraform, runs)
    assert sum(map(len, resources.values())) == sum(
        resource.type.startswith("aws:") for graph, _ in runs.values() for resource in graph.plan.resources
    )
    assert terraform.errors({"resource": resources, "data": terraform.data(invokes)}) == []


def test_planted_mistakes_are_refused(terraform, accepted):
    graph, account = accepted["autoscale"]
    account = copy.copy(account)
    account.inputs = copy.deepcopy(account.inputs)
    mistakes = {
        ("aws:eks/nodeGroup:NodeGroup", "main-system"): {"amiType": "AL2023_NVIDIA"},
        ("aws:eks/nodeGroup:NodeGroup", "main-a10g"): {"taints": [{"key": "k", "effect": "NoSchedule"}]},
        ("aws:eks/nodeGroup:NodeGroup", "main-simulator"): {"nodeGroupNamePrefix": "n" * 38},
        ("aws:eks/cluster:Cluster", "main"): {"name": "has.dot"},
        ("aws:eks/addon:Addon", "main-coredns"): {"addonVersion": "latest"},
        ("aws:ec2/vpc:Vpc", "main"): {"cidrBlock": "10.0.0.1/16"},
        ("aws:ec2/launchTemplate:LaunchTemplate", "main-a10g"): {"metadataOptions": {"httpTokens": "yes"}},
        ("aws:iam/role:Role", "main-node"): {"assumeRolePolicy": "not JSON"},
    }
    for key, mistake in mistakes.items():
        account.inputs[key] |= mistake
    # A resource that waits for an invalid one is not validated, so the ties between them are cut.
    resources = {
        kind: {name: json.loads(_untied(body)) for name, body in bodies.items()}
        for kind, bodies in terraform.resources(graph, account, "bad").items()
    }
    refused = {address for address, _ in terraform.errors({"resource": resources})}
    assert refused == {terraform.address(*key, "bad") for key in mistakes}
    account.inputs["aws:ec2/vpc:Vpc", "main"]["cidrBlok"] = "10.0.0.0/16"
    with pytest.raises(KeyError, match="cidrblok"):
        terraform.resources(graph, account, "bad")


def _untied(body):
    return re.sub(r"\$\{aws_[^}]*\}", "${timestamp()}", json.dumps(body | {"depends_on": []}))


def test_every_iam_action_is_a_published_one(accepted):
    documents = [
        json.loads(resource.inputs[key])
        for resource in accepted["platform"][0].plan.resources
        for key in ("policy", "assumeRolePolicy")
        if key in resource.inputs
    ]
    actions = {
        action for each in documents for statement in each["Statement"] for action in statement["Action"]
    }
    assert {"eks:DescribeNodegroup", "sts:TagSession", "kms:Decrypt"} <= actions
    script = (
        "import importlib, sys\n"
        "for action in sys.argv[1:]:\n"
        "    service, name = action.split(':')\n"
        "    hasattr(importlib.import_module(f'awacs.{service}'), name) or print(action)"
    )
    command = [cli_bin() / "python", "-c", script, *actions, "eks:DescribeNodeGroup"]
    assert subprocess.check_output(command, text=True).split() == ["eks:DescribeNodeGroup"]


def test_the_stacks_are_applied_changed_and_destroyed_on_moto(terraform, accepted):
    in_moto = ("getRegion", "getAvailabilityZones", "getInstanceTypeOfferings", "getAmi", "getCallerIdentity")
    invokes = [
        call
        for label in ("autoscale", "k3s")
        for call in accepted[label][1].invokes
        if call[0].endswith(in_moto)
    ]
    resources = for_moto(terraform, accepted)
    terraform.write({"resource": resources, "data": terraform.data(invokes)})
    terraform.run("apply", "-auto-approve", "-no-color", "-parallelism=40")
    state = terraform.state()
    assert {f"{kind}.{name}" for kind, names in resources.items() for name in names} <= state.keys()
    _assert_the_answers_have_the_stand_ins_shape(state)
    group = state["aws_eks_node_group.platform_main-train-spot"]
    assert (group["capacity_type"], group["node_group_name"][:11]) == ("SPOT", "train-spot_")
    assert state["aws_eip.k3s_main-control-1"]["instance"] == state["aws_instance.k3s_main-control-1"]["id"]
    assert len([address for address in state if address.startswith("aws_efs_mount_target.data_")]) == 3
    template = state["aws_launch_template.training_main-h100"]
    assert [each["interface_type"] for each in template["network_interfaces"]].count("efa-only") == 32

    _assert_the_table_of_effects_is_the_providers(terraform, accepted)

    terraform.write({"resource": resources})
    terraform.run("destroy", "-auto-approve", "-no-color", "-parallelism=40", "-refresh=false")
    assert terraform.state() == {}


def _assert_the_answers_have_the_stand_ins_shape(state):
    def answers(kind):
        return [value for address, value in state.items() if address.startswith(f"{kind}.call")]

    zones = answers("aws_availability_zones")[0]
    assert len(zones["names"]) == len(zones["zone_ids"]) == 6 and "use1-az3" in zones["zone_ids"]
    for offers in answers("aws_ec2_instance_type_offerings"):
        assert ("m6i.large", "us-east-1a") in zip(offers["instance_types"], offers["locations"], strict=True)
    assert len({image["id"] for image in answers("aws_ami")}) == 2
    for image in answers("aws_ami"):
        disks = {disk["device_name"]: disk["ebs"] for disk in image["block_device_mappings"]}
        assert int(disks[image["root_device_name"]]["volume_size"]) > 0


def _assert_the_table_of_effects_is_the_providers(terraform, accepted):
    """Day two: a newer AMI and a resized VM on k3s; other types, capacity, disks and NAT on EKS."""
    pools = {
        "a10g": gpu_pool("g5g.xlarge", capacity="spot"),
        "system": {"instanceTypes": "m6i.large", "diskGiB": 50},
    }
    vms = {"l4": {"instanceTypes": "g6.2xlarge", "count": 2, "diskGiB": 300, "zone": "us-east-1c"}}
    runs = accepted | {
        "autoscale": run(eks(pools, name="autoscale", network={"nat": "none"}, tags={"team": "ml"})),
        "k3s": run(ec2(vms), newest_ubuntu=OWN_AMI, remembered=accepted["k3s"][1].remembered),
    }
    terraform.write({"resource": for_moto(terraform, runs)})
    terraform.run("plan", "-refresh=false", "-out=plan")
    changes = {
        each["address"]: each["change"]
        for each in json.loads(terraform.run("show", "-json", "plan"))["resource_changes"]
    }

    def replaced_by(address):
        # moto invents a group's remote access and disk, and forgets what a cluster was told at creation.
        forgotten = {"remote_access", "access_config", "bootstrap_self_managed_addons"}
        return {path[0] for path in changes[address].get("replace_paths", ())} - forgotten

    forcing = {"ami_type", "capacity_type", "instance_types", "subnet_ids"}
    assert replaced_by("aws_eks_node_group.autoscale_main-a10g") >= forcing
    assert replaced_by("aws_eks_cluster.autoscale_main") == set()
    assert changes["aws_launch_template.autoscale_main-system"]["actions"] == ["update"]
    assert changes["aws_instance.k3s_main-l4-1"]["actions"] == ["update"]
    assert replaced_by("aws_instance.k3s_main-control-1") == set()
