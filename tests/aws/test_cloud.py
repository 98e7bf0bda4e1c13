"""`Cluster.cloud`, as an add-on uses it. The account is a stand-in."""

import pulumi_aws as aws
import pytest

from gpuyard.components import Addon, Platform
from gpuyard.components.cloud import allow
from gpuyard.components.planning import record
from gpuyard.config import parse
from support.stacks import Graph, sandbox
from support.stand_ins.aws_account import ACCOUNT, StandInAccount, ec2, eks, gpu_pool

ADMIN, MEMBER = (f"arn:aws:iam::{ACCOUNT}:role/{name}" for name in ("admin", "member"))
S3 = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"


class Files(Addon):
    key = "files"

    def build(self):
        cloud = self.cluster.cloud
        policy = cloud.managed_policy("service-role/AmazonEFSCSIDriverPolicy")
        return [
            cloud.iam.pod_role(
                "files", "files/driver", self, policies=[policy], statements=[allow(["s3:GetObject"])]
            ),
            *cloud.iam.share_role("lab/a", ["lab/a", "lab/b", "lab/own"]),
            *cloud.iam.share_role("absent", ["lab/c"]),
            *cloud.iam.admit(MEMBER, ["b", "a"]),
            *cloud.iam.admit(ADMIN, ["a"]),
            aws.ec2.SecurityGroup("files", vpc_id=cloud.vpc_id, tags=cloud.tags, opts=cloud.opts(self)),
        ]


def test_an_add_on_gets_roles_entries_and_the_network():
    stack = parse(eks(admins=[ADMIN], podRoles={"lab/a": [S3], "lab/own": [S3]}, tags={"team": "ml"}))
    graph = Graph(record(lambda: Platform("main", stack, extra_addons=[Files])))
    linked = {each.inputs["serviceAccount"]: each for each in graph.all(":PodIdentityAssociation")}
    assert linked.keys() == {"driver", "a", "b", "own", "cluster-autoscaler"}
    assert linked["b"].sources["roleArn"] == (graph.one(":Role", "main-pods-lab/a").urn,)
    assert graph.waits_for(linked["driver"], graph.one(":RolePolicy", "main-files"))
    groups = {e.inputs["principalArn"]: e.inputs.get("kubernetesGroups") for e in graph.all(":AccessEntry")}
    assert groups == {MEMBER: ["a", "b"], ADMIN: None} and len(graph.all(":AccessEntry")) == 2
    group = graph.one(":SecurityGroup", "files")
    assert group.inputs["tags"]["team"] == "ml" and "provider" not in group.options


OWN = {
    "subnet-0000000a": ("a", "vpc-1"),
    "subnet-000000a2": ("a", "vpc-1"),
    "subnet-0000000b": ("b", "vpc-1"),
}


@pytest.mark.parametrize(
    ("stack", "zones"),
    [
        (eks({"p": gpu_pool(zone="us-east-1f")}, network={"zones": ["us-east-1a", "us-east-1b"]}), "abf"),
        (eks(network={"subnets": list(OWN)}), "ab"),
        (ec2(), "abcdef"),
    ],
)
def test_there_is_one_subnet_for_each_zone_that_can_have_nodes(stack, zones):
    account = StandInAccount(subnets=OWN)
    account.up(stack)
    assert sorted(account.made.cloud.subnets) == [f"us-east-1{zone}" for zone in zones]
    assert (account.made.cloud.iam is None) == (stack["cluster"]["target"] != "eks")


def test_off_aws_there_is_no_cloud():
    made = []
    record(lambda: made.append(Platform("main", sandbox())))
    assert made[0].cluster.cloud is None
