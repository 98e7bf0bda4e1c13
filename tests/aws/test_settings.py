"""What a stack on AWS is refused for, before anything is asked of AWS."""

import pytest

from gpuyard.config import parse
from support.stacks import problems
from support.stand_ins.aws_account import OWN_AMI, ec2, eks, gpu_pool

UBUNTU = {"id": OWN_AMI, "family": "ubuntu"}
RESERVATION = "cr-0123456789abcdef0"


def pool(kind="g5.xlarge", **settings):
    return eks({"p": gpu_pool(kind, **settings)})


def layout(config):
    return {each.name: each for each in parse(config).layout}


# Neither the provider nor moto rejects these. An IAM action cannot be written in a stack at all, and an Arm
# type on an x86 image of the user's own is refused by a preview.
NOTHING_ELSE_REJECTS = [
    (pool(min=5), "pools.p", "`min` is above `max`"),
    (pool("g5.xlarg"), "pools.p.instanceTypes[0]", "like g5.xlarge"),
    (pool("g5x.xlarge"), "pools.p.instanceTypes[0]", "Did you mean `g5.xlarge`"),
    (pool(instanceTypes=["g5.xlarge", "g5g.xlarge"]), "pools.p.instanceTypes", "Arm and x86"),
    (pool(image={"family": "AL2_x86_64_GPU"}), "pools.p.image.family", "Use `al2023`"),
    (pool(labels={"team": "m l"}), "pools.p.labels.team", "label value"),
    (eks(version="1.99"), "cluster.version", '"1.36"'),
    (eks(network={"subnets": ["subnet-0000000a"] * 2}), "cluster.network", "two zones"),
    (eks(addonVersions={"vpc-cmi": "v1.0.0-eksbuild.1"}), "cluster.addonVersions.vpc-cmi", "vpc-cni"),
    (eks(admins=["arn:aws:sts::111122223333:assumed-role/a/me"]), "cluster.admins[0]", "session's ARN"),
]
OTHER_MISTAKES = [
    (pool(instanceTypes=[]), "pools.p.instanceTypes", "at least one"),
    (pool(instanceTypes=["g5.xlarge", "g5.12xlarge"]), "pools.p.instanceTypes", "g5.12xlarge has 4"),
    (pool(gpu={"count": 2}), "pools.p.gpu.count", "g5.xlarge has 1"),
    (pool("m6i.large", gpu={"count": 1}), "pools.p.gpu", "no NVIDIA GPU"),
    (pool("g9.xlarge", gpu={"timeSlicing": 2}), "pools.p.instanceTypes[0]", "`gpu.count`"),
    (pool("x9.xlarge"), "pools.p.instanceTypes[0]", "`cpus` and `memoryGiB`"),
    (pool(gpu={"mig": "1g.10gb"}) | {"gpu": {"stack": "operator"}}, "pools.p.gpu.mig", "has no MIG"),
    (
        pool("p5.48xlarge", gpu={"mig": "1g.5gb"}) | {"gpu": {"stack": "operator"}},
        "pools.p.gpu.mig",
        "1g.10gb",
    ),
    (pool(zone="us-west-2a"), "pools.p.zone", "us-east-1a"),
    (pool(arch="arm64"), "pools.p.arch", "amd64"),
    (
        pool(labels={"node-role.kubernetes.io/gpu": "y"}),
        'pools.p.labels["node-role.kubernetes.io/gpu"]',
        "prefix",
    ),
    (pool(labels={"team": ""}), "pools.p.labels.team", "empty label"),
    (pool(taints=[f"example/{'k' * 60}=v"]), "pools.p.taints[0]", "63"),
    (pool(reservation=RESERVATION), "pools.p.zone", "one zone"),
    (pool(capacity="capacity-block"), "pools.p.reservation", "id of the Capacity Block"),
    (pool(capacity="spot", reservation=RESERVATION, zone="us-east-1a"), "pools.p.reservation", "Spot"),
    (pool(image={"id": OWN_AMI}), "pools.p.image", "Add `family`"),
    (pool(image={"family": "ubuntu"}), "pools.p.image", "Add `id`"),
    (pool(image={"release": "1.35.0-20260101"}), "pools.p.image.release", "1.36"),
    (pool(image={"bootCommands": ["x" * 6001]}), "pools.p.image", "6000 bytes"),
    (pool(image=UBUNTU | {"driver": "operator"}), "pools.p.image.driver", "gpu.stack"),
    (
        eks({"p": gpu_pool(image=UBUNTU | {"driver": "operator"}), "q": gpu_pool()})
        | {"gpu": {"stack": "operator"}},
        "pools.p.image.driver",
        "pool `q` has one",
    ),
    (eks({"system": {"instanceTypes": "t3.small"}}), "pools.system.instanceTypes", "holds 11 pods"),
    (eks(allowedCidrs=["203.0.113.7/24"]), "cluster.allowedCidrs[0]", "203.0.113.0/24"),
    (eks(allowedCidrs=["10.0.0.0/8"]), "cluster.allowedCidrs", "public address"),
    (eks(network={"cidr": "10.0.0.0/24"}), "cluster.network.cidr", "/16 and /20"),
    (
        eks(network={"nat": "none", "subnets": ["subnet-0000000a", "subnet-0000000b"]}),
        "cluster.network",
        "new VPC",
    ),
    (eks(tags={"aws:team": "ml"}), "cluster.tags.aws:team", "another key"),
    (eks(name="has.dot"), "cluster.name", "hyphens"),
    (ec2(allowedCidrs=[]), "cluster.allowedCidrs", "public address"),
    (ec2(vpcCidr="10.42.0.0/16"), "cluster.vpcCidr", "overlaps"),
    (ec2({"p": {"instanceTypes": ["g5.xlarge", "g6.xlarge"]}}), "pools.p.instanceTypes", "one type"),
    (ec2({"p": {"instanceTypes": "g6f.large"}}), "pools.p.image", "GRID"),
    (ec2({"p": {"count": 2}}), "pools.p.count", "Add `instanceTypes`"),
]


@pytest.mark.parametrize(("config", "key", "cure"), NOTHING_ELSE_REJECTS + OTHER_MISTAKES)
def test_a_mistake_is_named_with_its_cure(config, key, cure):
    assert cure in problems(config)[f"gpuyard:{key}"]


@pytest.mark.parametrize("stack", [eks, ec2])
@pytest.mark.parametrize("region", [None, "us-east-1a"])
def test_the_region_is_in_the_stack(stack, region):
    assert "us-east-1" in problems(stack() | {"aws:region": region})["aws:region"]


def test_a_sign_in_that_kubectl_cannot_repeat_is_refused():
    roles = [{"roleArn": "arn:aws:iam::111122223333:role/a", "externalId": "hidden"}]
    (message,) = problems(eks() | {"aws:assumeRoles": roles}).values()
    assert "aws:profile" in message and "hidden" not in message


def test_an_invalid_cluster_section_does_not_hide_a_pools_problems():
    found = problems(eks({"p": gpu_pool("g5x.xlarge")}, name="has.dot"))
    assert found.keys() == {"gpuyard:cluster.name", "gpuyard:pools.p.instanceTypes[0]"}


@pytest.mark.parametrize(
    ("kind", "gpu", "model", "allocatable", "arch"),
    [
        ("g5.12xlarge", None, "a10g", 4, "amd64"),
        ("g5g.xlarge", None, "t4g", 1, "arm64"),
        ("g6f.large", None, "l4", 1, "amd64"),
        ("g4dn.2xlarge", {"timeSlicing": 4}, "t4", 4, "amd64"),
        ("p4d.24xlarge", {"mig": "1g.10gb"}, "a100", 32, "amd64"),
        ("p4de.24xlarge", {"mig": "1g.10gb"}, "a100", 56, "amd64"),
        ("g9g.xlarge", {"count": 2}, None, 2, "arm64"),
    ],
)
def test_gpus_follow_from_the_type(kind, gpu, model, allocatable, arch):
    made = layout(pool(kind, gpu=gpu) | {"gpu": {"stack": "operator"}})["p"]
    assert (made.gpu.model, made.gpu.allocatable, made.arch) == (model, allocatable, arch)
    assert made.labels["k8s.amazonaws.com/accelerator"] == f"nvidia-{model or 'gpu'}"


def test_a_pool_of_several_types_is_as_large_as_its_smallest():
    made = layout(pool(instanceTypes=["g5.2xlarge", "g6.xlarge"]))["p"]
    assert (made.cpus, made.memory_gib, made.gpu.count, made.gpu.model) == (4, 16, 1, None)


def test_settings_as_people_type_them_mean_the_same():
    typed = eks({"p": gpu_pool(instanceTypes=" G5.XLARGE", capacity="Spot")}, allowedCidrs="203.0.113.7")
    clean = eks({"p": gpu_pool(capacity="spot")}, allowedCidrs=["203.0.113.7/32"])
    assert parse(typed).pools == parse(clean).pools and parse(typed).cluster == parse(clean).cluster


def test_warnings_say_what_will_hurt_later():
    stack = eks(
        {"nb": gpu_pool("g9.xlarge", gpu={"count": 1}, max=1), "held": gpu_pool(zone="us-east-1a")},
        version="1.34",
    )
    said = "\n".join(parse(stack | {"kubeflow": {"enabled": True, "users": ["a@example.com"]}}).warnings())
    for part in (
        "extended support",
        "allowedCidrs",
        "catalogue has no g9.xlarge",
        "notebooks use: nb.",
        "of 3, to: system.",
    ):
        assert part in said
