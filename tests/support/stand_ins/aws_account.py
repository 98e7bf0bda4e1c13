"""A stand-in for Pulumi's AWS provider: a small imaginary account, and a record of what was asked of it."""

import re
from dataclasses import dataclass, field
from unittest.mock import patch

import pulumi
from pulumi.runtime import mocks, rpc, settings

from gpuyard.components import platform
from gpuyard.components.aws import cli, ec2_hosts
from gpuyard.components.aws.keys import SshKeyStep
from gpuyard.components.cluster import Target
from gpuyard.components.clusters.eks import Eks
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.planning import record
from gpuyard.config import Stack, load_file, parse

from ..paths import STACKS
from ..stacks import Graph

ACCOUNT = "123456789012"
OWN_AMI, UBUNTU_AMI = "ami-0123456789abcdef0", "ami-0aaaaaaaaaaaaaaaa"
ENDPOINT = "https://cluster.example.invalid"
ZONE_IDS = {
    f"us-east-1{letter}": f"use1-az{number}" for letter, number in zip("abcdef", "612435", strict=True)
}

# In place of a value that only AWS can give. `aws_terraform` turns it into a reference.
MARKER = re.compile(r"<<(\S+) (\S+) (\S+)>>")


def eks(pools=None, **cluster):
    return {
        "aws:region": "us-east-1",
        "cluster": {"target": "eks", **cluster},
        "pools": {"system": {"instanceTypes": ["m6i.large"], "min": 1, "max": 2}, **(pools or {})},
    }


def ec2(pools=None, **cluster):
    return {
        "aws:region": "us-east-1",
        "cluster": {"target": "k3s", "allowedCidrs": ["203.0.113.0/24"], **cluster},
        "pools": {"control": {"role": "server", "instanceTypes": ["m6i.large"]}, **(pools or {})},
    }


def gpu_pool(kind="g5.xlarge", **settings):
    return {"instanceTypes": [kind], "min": 0, "max": 4, **settings}


def acceptance(name):
    return load_file(STACKS / f"{name}.yaml")


RESERVED = {"reservation": "cr-0123456789abcdef0", "zone": "us-east-1f"}

EVERY_SETTING = eks(
    {
        "arm": gpu_pool("g5g.xlarge", taints=["team:NoExecute"], image={"bootCommands": ["echo ${HOME}"]}),
        "own": gpu_pool(image={"id": OWN_AMI, "family": "al2023"}, labels={"example.com/team": "ml"}),
        "block": gpu_pool("p5.48xlarge", capacity="capacity-block", **RESERVED),
        "reserved": gpu_pool("g6.xlarge", image={"release": "1.36.1-20261201"}, **RESERVED),
        "e" * 30: gpu_pool("p6-b300.48xlarge", efa=True, localDisks=True, autoRepair=True),
        "z" * 30: gpu_pool(),
        "n" * 30: {"instanceTypes": ["m6i.large", "m6a.large"], "capacity": "spot", "min": 0, "max": 1},
    },
    name="c" * 63,
    network={"nat": "per-zone", "cidr": "172.16.0.0/20", "zones": ["us-east-1a", "us-east-1b"]},
    allowedCidrs=["203.0.113.7", "10.1.0.0/16"],
    admins=[f"arn:aws:iam::{ACCOUNT}:role/aws-reserved/sso.amazonaws.com/Admin"],
    previewers=[f"arn:aws:iam::{ACCOUNT}:role/preview"],
    podRoles={f"{'n' * 63}/{'s' * 63}": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]},
    nodePolicies=["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"],
    logs=["audit", "api"],
    tags={"cost centre": "ml/42"},
)


@dataclass
class StandInAccount(mocks.Mocks):
    caller: str = f"arn:aws:sts::{ACCOUNT}:assumed-role/deployer/session"
    # The zone letters that offer a type, where not all do.
    offered: dict = field(default_factory=dict)
    # By code. None is a quota that may not be read.
    quotas: dict = field(default_factory=dict)
    ami: dict = field(default_factory=dict)
    newest_ubuntu: str = UBUNTU_AMI
    # The zone letter and VPC of each of the user's own subnets.
    subnets: dict = field(default_factory=dict)
    # Whether `up` builds the add-ons too, as if their charts were at hand.
    with_addons: bool = False
    # What runs: the cluster's inputs, each group's and add-on's by name, and remembered values.
    cluster: dict | None = None
    groups: dict = field(default_factory=dict)
    addons: dict = field(default_factory=dict)
    log_groups: list = field(default_factory=list)
    remembered: dict = field(default_factory=dict)
    # The names of resources that stay as they are, as when Pulumi takes a failed update to be done.
    stuck: tuple = ()
    # Of the latest run: inputs by type and name, each invoke with its answer, and the ids that were imported.
    inputs: dict = field(default_factory=dict)
    invokes: list = field(default_factory=list)
    imported: list = field(default_factory=list)

    def up(self, stack):
        """Build the stack's AWS part as an update would, and keep what it made for the next run to find."""
        self.inputs, self.invokes, self.imported = {}, [], []
        checked = stack if isinstance(stack, Stack) else parse(stack)
        try:
            with patch.object(cli, "call", self.aws_cli):
                graph = Graph(record(lambda: self._build(checked), answers=self))
        finally:
            # A run that fails leaves tasks of its closed event loop behind, and the next would wait for them.
            settings.SETTINGS.outputs.clear()
            settings.SETTINGS.rpc_manager.clear()
        kept = {f"{group.inputs['nodeGroupNamePrefix']}2026" for group in graph.all(":NodeGroup")}
        self.groups = {name: group for name, group in self.groups.items() if name in kept}
        return graph

    def aws_cli(self, account, service, command, *args):
        if command == "list-addons":
            return {"addons": list(self.addons)}
        assert command == "describe-addon"
        return {"addon": {"status": "ACTIVE"} | self.addons[args[-1]]}

    def keep(self, kind, inputs):
        """Have a resource run with these inputs."""
        if kind == "Cluster":
            self.cluster = inputs
        elif kind == "NodeGroup":
            self.groups[f"{inputs['nodeGroupNamePrefix']}2026"] = {
                "version": self.cluster["version"]
            } | inputs
        elif kind == "Addon":
            self.addons[inputs["addonName"]] = inputs
        elif kind == "LogGroup":
            self.log_groups = [inputs["name"]]

    def _build(self, stack):
        if self.with_addons:
            with patch.object(platform, "_preflight", return_value={}):
                self.made = platform.Platform("main", stack).cluster
            return
        kind = Eks if stack.cluster.target == "eks" else VmsAlone
        self.made = kind("main", stack, ChartSource(), pulumi.ResourceOptions()).cluster

    def autoscale(self, pool, size):
        self.groups[f"{pool}_2026"]["scalingConfig"]["desiredSize"] = size

    def new_resource(self, args):
        def marker(attribute):
            return f"<<{args.typ} {args.name} {attribute}>>"

        self.inputs[args.typ, args.name] = inputs = _revealed(args.inputs)
        self.imported += filter(None, [args.resource_id])
        if args.typ.startswith("aws:") and args.name not in self.stuck:
            self.keep(args.typ.rpartition(":")[2], inputs)
        given = {
            "Cluster": lambda: {
                "name": marker("name"),
                "endpoint": ENDPOINT,
                "certificateAuthority": {"data": "Q0E="},
                "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16"},
                "vpcConfig": inputs["vpcConfig"]
                | {
                    "vpcId": marker("vpc_config[0].vpc_id"),
                    "clusterSecurityGroupId": marker("vpc_config[0].cluster_security_group_id"),
                },
            },
            "Eip": lambda: {"allocationId": marker("allocation_id"), "publicIp": marker("public_ip")},
            "Instance": lambda: {"publicIp": marker("public_ip"), "privateIp": marker("private_ip")},
            "KeyPair": lambda: {"keyName": marker("key_name")},
            "LaunchTemplate": lambda: {"latestVersion": 1},
            "NodeGroup": lambda: {
                "nodeGroupName": f"{inputs['nodeGroupNamePrefix']}2026",
                "resources": [
                    {"autoscalingGroups": [{"name": marker("resources[0].autoscaling_groups[0].name")}]}
                ],
            },
            "Role": lambda: {"name": marker("name")},
            "SshKey": lambda: self.remembered.setdefault(args.name, SshKeyStep().apply({}, None)),
            "Remembered": lambda: {"value": self.remembered.setdefault(args.name, inputs["value"])},
            "GeneratedSecret": lambda: {"value": "generated"},
        }.get(args.typ.rpartition(":")[2], dict)
        return marker("id"), {**args.inputs, "arn": marker("arn"), **given()}

    def call(self, args):
        answer = getattr(self, f"_{args.token.rpartition(':')[2]}")(args.args)
        if answer is None:
            return {}, [("", "the stand-in account refuses")]
        self.invokes.append((args.token, args.args, answer))
        return answer, []

    def _getRegion(self, args):
        return {"region": "us-east-1"}

    def _getCallerIdentity(self, args):
        return {"arn": self.caller}

    def _getAvailabilityZones(self, args):
        return {"names": list(ZONE_IDS), "zoneIds": list(ZONE_IDS.values())}

    def _getInstanceTypeOfferings(self, args):
        (types,) = args["filters"]
        pairs = [(kind, zone) for kind in types["values"] for zone in self.offered.get(kind, "abcdef")]
        return {
            "instanceTypes": [kind for kind, _ in pairs],
            "locations": [f"us-east-1{z}" for _, z in pairs],
        }

    def _getAmi(self, args):
        if args.get("owners"):
            return {"id": self.newest_ubuntu}
        image = {"architecture": "x86_64", "rootDeviceName": "/dev/sda1", "size": 20} | self.ami
        disks = [{"deviceName": image["rootDeviceName"], "ebs": {"volume_size": str(image.pop("size"))}}]
        return {**image, "blockDeviceMappings": disks} if args["filters"][0]["values"] == [OWN_AMI] else None

    def _getSubnet(self, args):
        if args["id"] not in self.subnets:
            return None
        zone, vpc = self.subnets[args["id"]]
        return {"availabilityZone": f"us-east-1{zone}", "vpcId": vpc, "mapPublicIpOnLaunch": True}

    def _getServiceQuota(self, args):
        value = self.quotas.get(args["quotaCode"], 10000)
        return None if value is None else {"value": value}

    def _getAddonVersion(self, args):
        return {"version": f"v{args['kubernetesVersion']}.0-eksbuild.1"}

    def _getClusters(self, args):
        return {"names": [self.cluster["name"]] if self.cluster else []}

    def _getCluster(self, args):
        return {"status": "ACTIVE"} | _only(
            self.cluster, "version", "tags", "status", "enabledClusterLogTypes"
        )

    def _getAddon(self, args):
        return _only(self.addons[args["addonName"]], "addonVersion")

    def _getLogGroups(self, args):
        return {"logGroupNames": self.log_groups}

    def _getNodeGroups(self, args):
        return {"names": list(self.groups)}

    def _getNodeGroup(self, args):
        group = self.groups[args["nodeGroupName"]]
        blocks = {f"{key}s": [group[key]] for key in ("scalingConfig", "launchTemplate", "updateConfig")}
        plain = ("instanceTypes", "tags", "labels", "taints", "version", "releaseVersion", "status")
        return {"status": "ACTIVE"} | blocks | _only(group, *plain)


class VmsAlone(Target):
    """The EC2 part of k3s and kubeadm, without what then runs on the VMs."""

    def look(self, stack):
        return ec2_hosts.look(self, stack)

    def build(self, name, stack, charts):
        return ec2_hosts.build(self, stack, self.facts)


def _only(values, *keys):
    return {key: values[key] for key in keys if key in values}


def _revealed(value):
    if isinstance(value, dict):
        if rpc.is_rpc_secret(value):
            return _revealed(value["value"])
        return {key: _revealed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_revealed(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
