"""What a change of an input does to each kind of AWS resource that gpuyard makes. It imports no SDK."""

from typing import NamedTuple


class Effects(NamedTuple):
    """Inputs by Pulumi's names. A change of any other is made in place, and disturbs nothing."""

    replaces: tuple[str, ...] = ()
    # Changed in place, and every node of it is then replaced or restarted.
    recycles: tuple[str, ...] = ()


EFFECTS = {
    "aws:eks/cluster:Cluster": Effects(("name", "roleArn", "bootstrapSelfManagedAddons")),
    "aws:eks/nodeGroup:NodeGroup": Effects(
        (
            "amiType",
            "capacityType",
            "clusterName",
            "instanceTypes",
            "nodeGroupNamePrefix",
            "nodeRoleArn",
            "subnetIds",
        ),
        ("launchTemplate", "releaseVersion", "version"),
    ),
    # Each of these makes a new version, which the node group of the same name then rolls out.
    "aws:ec2/launchTemplate:LaunchTemplate": Effects(
        ("namePrefix",),
        (
            "blockDeviceMappings",
            "capacityReservationSpecification",
            "imageId",
            "instanceMarketOptions",
            "instanceType",
            "metadataOptions",
            "tagSpecifications",
            "userData",
        ),
    ),
    # Its ami, keyName, subnetId and userData are ignored once it runs.
    "aws:ec2/instance:Instance": Effects((), ("instanceType",)),
    "aws:ec2/vpc:Vpc": Effects(("cidrBlock",)),
    "aws:ec2/subnet:Subnet": Effects(("availabilityZone", "cidrBlock", "vpcId")),
    "aws:ec2/natGateway:NatGateway": Effects(("allocationId", "subnetId")),
    "aws:ec2/securityGroup:SecurityGroup": Effects(("description", "namePrefix", "vpcId")),
    "aws:ec2/keyPair:KeyPair": Effects(("keyNamePrefix", "publicKey")),
    "aws:iam/role:Role": Effects(("namePrefix",)),
}
