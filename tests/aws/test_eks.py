"""What the `eks` target asks of AWS, at the first `up` and at later ones. The account is a stand-in."""

import json

import pytest

from gpuyard.config import StackError, load_file
from gpuyard.config.problems import Failure
from support.paths import ROOT
from support.stacks import planned
from support.stand_ins.aws_account import ACCOUNT, OWN_AMI, StandInAccount, acceptance, eks, gpu_pool

OWN = {
    "subnet-0000000a": ("a", "vpc-1"),
    "subnet-0000000b": ("b", "vpc-1"),
    "subnet-0000000e": ("e", "vpc-1"),
}


@pytest.fixture(scope="module")
def plan():
    return planned(acceptance("eks-autoscale"))


def group(graph, pool):
    return graph.one(":NodeGroup", f"main-{pool}")


def zones(ids):
    """The kind and zone letter of each subnet, from the stand-in's markers."""
    return [marker.split()[1].removeprefix("main-").replace("us-east-1", "") for marker in ids]


def refusal(account, stack):
    with pytest.raises(StackError) as raised:
        account.up(stack)
    assert [kind for kind, _ in account.inputs] == ["gpuyard:clusters:Eks"], "something was made first"
    return str(raised.value)


def test_the_offline_plan_has_every_resource_of_a_real_run(plan):
    def on_aws(graph):
        return {(each.type, each.name) for each in graph.plan.resources if each.type.startswith("aws:")}

    assert on_aws(plan) == on_aws(StandInAccount().up(acceptance("eks-autoscale")))


def test_the_starter_stack_plans():
    assert len(planned(load_file(ROOT / "cli/templates/eks.yaml")).all(":LaunchTemplate")) == 2


def test_nothing_wakes_an_empty_pool(plan):
    sizes = [group(plan, key).inputs["scalingConfig"] for key in ("a10g", "a10g_b", "a10g_c")]
    assert sizes == [{"desiredSize": 0, "minSize": 0, "maxSize": most} for most in (2, 1, 1)]
    assert plan.all("GpuCheck") == []


def test_things_come_in_the_order_that_works_and_go_in_reverse(plan):
    def addon(name):
        return plan.one(":Addon", f"main-{name}")

    chain = [addon("eks-pod-identity-agent"), addon("vpc-cni"), group(plan, "system"), addon("coredns")]
    chain += [addon("aws-ebs-csi-driver"), plan.one("EksSweep"), plan.releases["cluster-autoscaler"]]
    for earlier, later in zip(chain, [*chain[1:], plan.releases["nvidia-device-plugin"]], strict=True):
        assert plan.waits_for(later, earlier), (later.name, earlier.name)
    node_grants = [each for each in plan.all(":RolePolicyAttachment") if "-node-" in each.name]
    for needed in [*plan.all(":Route"), plan.one(":NatGateway"), addon("kube-proxy"), *node_grants]:
        assert all(plan.waits_for(nodes, needed) for nodes in plan.all(":NodeGroup")), needed.name
    assert plan.waits_for(plan.releases["cluster-autoscaler"], plan.one(":PodIdentityAssociation"))
    for inside in (each for each in plan.plan.resources if each.type.startswith("kubernetes:")):
        assert all(plan.waits_for(inside, nodes) for nodes in plan.all(":NodeGroup")), inside.name


def test_the_defaults_are_the_safe_ones(plan):
    cluster = plan.one("eks/cluster:Cluster").inputs
    assert cluster["accessConfig"] == {
        "authenticationMode": "API",
        "bootstrapClusterCreatorAdminPermissions": True,
    }
    assert cluster["vpcConfig"]["endpointPrivateAccess"] and cluster["encryptionConfig"]["resources"] == [
        "secrets"
    ]
    for template in plan.all(":LaunchTemplate"):
        metadata = template.inputs["metadataOptions"]
        assert (metadata["httpTokens"], metadata["httpPutResponseHopLimit"]) == ("required", 1)
        assert template.inputs["blockDeviceMappings"][0]["ebs"]["encrypted"] == "true"
    cni = json.loads(plan.one(":Addon", "main-vpc-cni").inputs["configurationValues"])
    assert cni["enableNetworkPolicy"] == "true"
    assert not any(subnet.inputs["mapPublicIpOnLaunch"] for subnet in plan.all(":Subnet"))
    assert "local-path-provisioner" not in plan.releases and plan.one(":StorageClass")


def test_the_image_type_follows_the_instance_type(plan):
    graph = planned(eks({"arm": gpu_pool("g5g.xlarge"), "graviton": gpu_pool("m7g.large")}))
    kinds = [group(graph, name).inputs["amiType"] for name in ("arm", "graviton", "system")]
    assert kinds == ["AL2023_ARM_64_NVIDIA", "AL2023_ARM_64_STANDARD", "AL2023_x86_64_STANDARD"]
    assert group(plan, "a10g").inputs["amiType"] == "AL2023_x86_64_NVIDIA"
    assert not {"amiType", "version", "releaseVersion"} & group(plan, "simulator").inputs.keys()


@pytest.mark.parametrize(("driver", "installs"), [("host", False), ("operator", True)])
def test_gpu_operator_installs_a_driver_only_where_the_image_has_none(driver, installs):
    pools = {"p": gpu_pool(image={"id": OWN_AMI, "family": "ubuntu", "driver": driver})}
    values = planned(eks(pools) | {"gpu": {"stack": "operator"}}).releases["gpu-operator"].inputs["values"]
    assert values["driver"]["enabled"] is values["toolkit"]["enabled"] is installs


def test_tags_reach_everything_that_takes_them():
    graph = planned(eks(tags={"team": "ml"}) | {"aws:defaultTags": {"tags": {"org": "lab"}}})
    untagged = {
        each.type.rpartition(":")[2]
        for each in graph.plan.resources
        if each.type.startswith("aws:") and each.inputs.get("tags", {}).get("team") != "ml"
    }
    assert untagged == {"Route", "RouteTableAssociation", "RolePolicy", "RolePolicyAttachment", "Tag"}
    volumes = json.loads(graph.one(":Addon", "main-aws-ebs-csi-driver").inputs["configurationValues"])
    specifications = graph.one(":LaunchTemplate").inputs["tagSpecifications"]
    for tags in [volumes["controller"]["extraVolumeTags"], *(each["tags"] for each in specifications)]:
        assert {"team": "ml", "org": "lab"}.items() <= tags.items()


def test_tags_reach_what_eks_makes_by_itself():
    defaults = {"aws:defaultTags": {"tags": {"org": "lab", "Name": "theirs", "a::b": "lost"}}}
    graph = StandInAccount().up(eks({"a10g": gpu_pool(max=1)}, tags={"a::b": "ml"}) | defaults)
    wanted = {("a::b", "ml"), ("org", "lab")}
    on_the_group = [tag.inputs for tag in graph.all("ec2/tag:Tag")]
    assert {(tag["key"], tag["value"]) for tag in on_the_group} == wanted
    assert all("cluster_security_group_id" in tag["resourceId"] for tag in on_the_group)
    on_pools = {
        (tag.inputs["autoscalingGroupName"].split()[1], tag.inputs["tag"]["key"], tag.inputs["tag"]["value"])
        for tag in graph.all("autoscaling/tag:Tag")
    }
    assert on_pools == {(f"main-{pool}", *tag) for pool in ("system", "a10g") for tag in wanted}
    assert not any("::" in tag.name for tag in graph.all(":Tag"))


@pytest.mark.parametrize(
    ("nat", "gateways", "kind"), [("single", 1, "private"), ("per-zone", 3, "private"), ("none", 0, "public")]
)
def test_the_ways_out(nat, gateways, kind):
    graph = StandInAccount().up(eks(network={"nat": nat}))
    assert (
        len(graph.all(":NatGateway"))
        == len({r.inputs.get("natGatewayId") for r in graph.all(":Route")} - {None})
        == gateways
    )
    assert zones(group(graph, "system").inputs["subnetIds"]) == [f"{kind}-{zone}" for zone in "abc"]
    assert zones(graph.one("eks/cluster:Cluster").inputs["vpcConfig"]["subnetIds"]) == [
        "private-a",
        "private-b",
        "private-c",
    ]


def test_zones_suit_eks_and_the_types_and_then_stay():
    account = StandInAccount(offered={"g5.xlarge": "def", "p5.48xlarge": "c"})
    first = account.up(eks({"a10g": gpu_pool()}))
    # Zone e is use1-az3, which EKS refuses.
    assert zones(first.one("eks/cluster:Cluster").inputs["vpcConfig"]["subnetIds"]) == [
        "private-a",
        "private-d",
        "private-f",
    ]
    assert [zones(group(first, key).inputs["subnetIds"]) for key in ("a10g", "a10g_f")] == [
        ["private-d"],
        ["private-f"],
    ]

    account.offered["g5.xlarge"] = "abcdef"
    second = account.up(eks({"a10g": gpu_pool(), "h100": gpu_pool("p5.48xlarge")}))
    assert zones(group(second, "h100").inputs["subnetIds"]) == ["private-c"]
    now = {each.urn: each.inputs for each in second.plan.resources}
    changed = {each.type.rpartition(":")[2] for each in first.plan.resources if now[each.urn] != each.inputs}
    assert changed == {"VpcEndpoint", "Release", "EksUpdateStrategy"} and len(second.all(":NodeGroup")) == 4


def test_own_subnets_make_no_network():
    account = StandInAccount(subnets=OWN, offered={"g5.xlarge": "be"})
    graph = account.up(eks({"a10g": gpu_pool()}, network={"subnets": list(OWN)}, allowedCidrs=["10.0.0.0/8"]))
    assert graph.all(":Vpc") == graph.all(":Subnet") == []
    network = graph.one("eks/cluster:Cluster").inputs["vpcConfig"]
    assert (
        network["subnetIds"] == ["subnet-0000000a", "subnet-0000000b"] and not network["endpointPublicAccess"]
    )
    assert graph.one(":SecurityGroupIngressRule").inputs["cidrIpv4"] == "10.0.0.0/8"
    assert group(graph, "a10g").inputs["subnetIds"] == ["subnet-0000000b"]
    assert group(graph, "a10g_e").inputs["subnetIds"] == ["subnet-0000000e"]


def test_own_subnets_plan_offline():
    graph = planned(eks({"p": gpu_pool(zone="us-east-1f")}, network={"subnets": list(OWN)}))
    assert graph.one("eks/cluster:Cluster").inputs["vpcConfig"]["subnetIds"] == sorted(OWN)
    assert group(graph, "p").inputs["subnetIds"] == ["[unknown]"]


OWN_IMAGE = {"image": {"id": OWN_AMI, "family": "ubuntu"}}


@pytest.mark.parametrize(
    ("account", "stack", "message"),
    [
        ({"offered": {"g5.xlarge": ""}}, eks({"p": gpu_pool()}), "No zone of us-east-1 offers g5.xlarge"),
        ({"offered": {"g5.xlarge": "b"}}, eks({"p": gpu_pool(zone="us-east-1a")}), "Use one of: us-east-1b"),
        ({}, eks(network={"zones": ["us-east-1a", "us-east-1e"]}), "EKS cannot use us-east-1e"),
        ({}, eks({"p": gpu_pool("g5g.xlarge", **OWN_IMAGE)}), "is for amd64, and the pool's types are arm64"),
        ({"ami": {"size": 300}}, eks({"p": gpu_pool(**OWN_IMAGE)}), "pools.p.diskGiB: The disk of"),
        ({}, eks({"p": gpu_pool(image={"id": "ami-00000000", "family": "ubuntu"})}), "copy it to us-east-1"),
        ({}, eks() | {"aws:region": "us-west-2"}, "provider is in us-east-1"),
        ({"subnets": OWN}, eks(network={"subnets": ["subnet-0000000a", "subnet-0000000e"]}), "two of these"),
        (
            {"subnets": OWN},
            eks({"p": gpu_pool(zone="us-east-1c")}, network={"subnets": list(OWN)}),
            "Add one in",
        ),
        ({"cluster": {"name": "gpuyard-plan", "version": "1.36", "tags": {}}}, eks(), "gpuyard did not make"),
    ],
)
def test_a_preview_refuses_what_aws_would_refuse_half_way(account, stack, message):
    assert message in refusal(StandInAccount(**account), stack)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "1.36"}, "1.35"),
        ({"network": {"cidr": "10.1.0.0/16"}}, "made in a VPC of 10.0.0.0/16"),
        ({"network": {"subnets": list(OWN)}}, "would replace the cluster"),
        ({"network": {"zones": ["us-east-1a", "us-east-1d"]}}, "made in us-east-1a, us-east-1b, us-east-1c"),
    ],
)
def test_a_change_that_would_lose_the_cluster_is_refused(change, message):
    account = StandInAccount(subnets=OWN)
    account.up(eks(version="1.34"))
    assert message in refusal(account, eks(**{"version": "1.34", **change}))


def test_an_upgrade_takes_nodes_add_ons_and_the_autoscaler_along():
    account = StandInAccount()
    account.up(eks(version="1.35"))
    graph = account.up(eks(version="1.36", addonVersions={"coredns": "v1.12.0-eksbuild.3"}))
    assert group(graph, "system").inputs["version"] == "1.36"
    assert graph.one(":Addon", "main-kube-proxy").inputs["addonVersion"] == "v1.36.0-eksbuild.1"
    assert graph.one(":Addon", "main-coredns").inputs["addonVersion"] == "v1.12.0-eksbuild.3"
    assert graph.releases["cluster-autoscaler"].inputs["values"]["image"]["tag"].startswith("v1.36.")
    assert "cluster runs 1.36" in refusal(account, eks(version="1.35"))


@pytest.mark.parametrize(
    ("running", "bounds", "sent"),
    [(3, {}, None), (3, {"max": 8}, 3), (3, {"min": 1}, 3), (0, {"min": 2}, 2), (3, {"max": 2}, 2)],
)
def test_the_autoscalers_size_is_kept_and_bounds_can_move(running, bounds, sent):
    account = StandInAccount()
    account.up(eks({"a10g": gpu_pool(zone="us-east-1a"), "a10g-spot": gpu_pool()}))
    account.autoscale("a10g", running)
    nodes = group(
        account.up(eks({"a10g": gpu_pool(zone="us-east-1a", **bounds), "a10g-spot": gpu_pool()})), "a10g"
    )
    ignored = "scalingConfig.desiredSize" in nodes.options.get("ignoreChanges", ())
    assert (None if ignored else nodes.inputs["scalingConfig"]["desiredSize"]) == sent


def test_the_creator_gets_no_second_entry_whoever_runs_up_later():
    creator, other = (f"arn:aws:iam::{ACCOUNT}:role/sso/{name}" for name in ("deployer", "ci"))
    account = StandInAccount()
    for caller in (account.caller, f"arn:aws:sts::{ACCOUNT}:assumed-role/ci/run"):
        account.caller = caller
        graph = account.up(eks(admins=[creator, other]))
        assert graph.one(":AccessEntry").inputs["principalArn"] == other
        assert graph.waits_for(graph.releases["cluster-autoscaler"], graph.one(":AccessPolicyAssociation"))


def test_a_capacity_block_has_its_type_in_the_template_and_one_subnet():
    block = gpu_pool(
        "p5.48xlarge", capacity="capacity-block", reservation="cr-0123456789abcdef0", zone="us-east-1f"
    )
    graph = StandInAccount().up(eks({"p": block}))
    nodes, template = group(graph, "p").inputs, graph.one(":LaunchTemplate", "main-p").inputs
    assert (nodes["capacityType"], zones(nodes["subnetIds"])) == ("CAPACITY_BLOCK", ["private-f"])
    assert "instanceTypes" not in nodes and template["instanceType"] == "p5.48xlarge"
    assert template["instanceMarketOptions"] == {"marketType": "capacity-block"}


def test_a_low_quota_is_a_warning_with_its_code_and_an_unreadable_one_is_nothing():
    pools = {"a": gpu_pool(), "b": gpu_pool("g6.12xlarge", max=1), "s": gpu_pool(capacity="spot")}
    account = StandInAccount(quotas={"L-DB2E81BA": 32, "L-3819A6DF": 16, "L-1216C47A": None})
    (warning,) = account.up(eks(pools)).plan.warnings
    assert "--quota-code L-DB2E81BA --desired-value 64" in warning and "No node of b can start" in warning


def test_a_refused_look_up_is_a_plain_message():
    with pytest.raises(Failure, match=r"nothing was changed: .*getSubnet"):
        StandInAccount().up(eks(network={"subnets": list(OWN)}))


def test_the_autoscaler_restarts_when_nodes_change_shape_and_not_for_new_bounds():
    def annotations(**settings):
        return (
            planned(eks({"p": gpu_pool(**settings)}))
            .releases["cluster-autoscaler"]
            .inputs["values"]["podAnnotations"]
        )

    assert annotations() == annotations(max=9) != annotations(gpu={"timeSlicing": 2})


def test_the_stacks_keys_stay_secret():
    keys = {"aws:accessKey": "AKIAPLANTED", "aws:secretKey": "planted-secret"}
    account = StandInAccount()
    for graph in (planned(eks() | keys), account.up(eks() | keys)):
        assert "planted" not in repr(graph.plan).lower()
    assert "planted-secret" in account.inputs["pulumi:providers:kubernetes", "main"]["kubeconfig"]
