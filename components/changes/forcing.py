"""The inputs that a provider cannot change in place. Each table follows that provider's own diff."""

import pickle
import re
from base64 import b64decode
from functools import cache

from ...config.problems import KeyPath
from ..dynamic import Step
from ..planning import Planned
from . import paths
from .diff import KUBERNETES_PROVIDER, RELEASE

_VOLUME_SOURCES = (
    "awsElasticBlockStore azureDisk azureFile cephfs cinder csi fc flexVolume flocker gcePersistentDisk "
    "glusterfs hostPath iscsi local nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos "
    "vsphereVolume"
)
_ONLY_BY_NAME = (
    "ClusterRole CronJob CustomResourceDefinition Ingress IngressClass LimitRange Namespace NetworkPolicy "
    "PodDisruptionBudget PriorityClass Role RuntimeClass ServiceAccount "
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
)
# The built-in kinds whose rules are known. The provider has none for a custom resource, but for its name.
_KUBERNETES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_ONLY_BY_NAME.split(), ()),
    "ClusterRoleBinding": ("roleRef",),
    "ConfigMap": ("data", "binaryData"),
    "DaemonSet": ("spec.selector",),
    "Deployment": ("spec.selector",),
    "Job": ("spec.completions", "spec.parallelism", "spec.selector", "spec.template"),
    "PersistentVolume": tuple(f"spec.{source}" for source in _VOLUME_SOURCES.split()),
    "PersistentVolumeClaim": (
        "spec.accessModes",
        "spec.selector",
        "spec.storageClassName",
        "spec.volumeName",
    ),
    "ResourceQuota": ("spec.scopes",),
    "RoleBinding": ("roleRef",),
    "Secret": ("type", "data", "stringData"),
    "Service": ("spec.clusterIP",),
    "StatefulSet": (
        "spec.podManagementPolicy",
        "spec.revisionHistoryLimit",
        "spec.selector",
        "spec.serviceName",
        "spec.volumeClaimTemplates",
    ),
    "StorageClass": ("parameters", "provisioner"),
}
_BUILT_IN_GROUP = re.compile(r"(\w+|\w+\.k8s\.io|rbac\.authorization\.k8s\.io|helm\.sh)(/|$)")

_NAMED = ("name", "namePrefix")
_RULE = ("securityGroupId",)
AWS_RULES: dict[str, tuple[str, ...]] = {
    "autoscaling:Tag": ("autoscalingGroupName", "tag.key"),
    "cloudwatch:LogGroup": (*_NAMED, "logGroupClass"),
    "ec2:Eip": ("domain", "networkBorderGroup", "publicIpv4Pool"),
    "ec2:EipAssociation": ("allocationId", "instanceId", "networkInterfaceId"),
    "ec2:Instance": (
        "ami",
        "associatePublicIpAddress",
        "availabilityZone",
        "ebsBlockDevices",
        "instanceMarketOptions",
        "keyName",
        "launchTemplate",
        "placementGroup",
        "privateIp",
        "rootBlockDevice.encrypted",
        "rootBlockDevice.kmsKeyId",
        "subnetId",
    ),
    "ec2:InternetGateway": (),
    "ec2:KeyPair": ("keyName", "keyNamePrefix", "publicKey"),
    "ec2:LaunchTemplate": _NAMED,
    "ec2:NatGateway": ("allocationId", "connectivityType", "subnetId"),
    "ec2:PlacementGroup": ("name", "partitionCount", "spreadLevel", "strategy"),
    "ec2:Route": ("destinationCidrBlock", "routeTableId"),
    "ec2:RouteTable": ("vpcId",),
    "ec2:RouteTableAssociation": ("gatewayId", "subnetId"),
    "ec2:SecurityGroup": (*_NAMED, "description", "vpcId"),
    # So does its zone, which a plan does not always know. Here the zone decides the range.
    "ec2:Subnet": ("cidrBlock", "vpcId"),
    "ec2:Tag": ("key", "resourceId"),
    "ec2:Vpc": ("cidrBlock",),
    "ec2:VpcEndpoint": ("serviceName", "vpcEndpointType", "vpcId"),
    "efs:AccessPoint": ("fileSystemId", "posixUser", "rootDirectory"),
    "efs:FileSystem": ("availabilityZoneName", "creationToken", "encrypted", "kmsKeyId", "performanceMode"),
    "efs:MountTarget": ("fileSystemId", "ipAddress", "subnetId"),
    "eks:AccessEntry": ("clusterName", "principalArn", "type"),
    "eks:AccessPolicyAssociation": ("accessScope", "clusterName", "policyArn", "principalArn"),
    "eks:Addon": ("addonName", "clusterName"),
    "eks:Cluster": (
        "accessConfig.bootstrapClusterCreatorAdminPermissions",
        "bootstrapSelfManagedAddons",
        "kubernetesNetworkConfig.ipFamily",
        "kubernetesNetworkConfig.serviceIpv4Cidr",
        "name",
        "roleArn",
    ),
    "eks:NodeGroup": (
        "amiType",
        "capacityType",
        "clusterName",
        "diskSize",
        "instanceTypes",
        "launchTemplate.id",
        "nodeGroupName",
        "nodeGroupNamePrefix",
        "nodeRoleArn",
        "remoteAccess",
        "subnetIds",
    ),
    "eks:PodIdentityAssociation": ("clusterName", "namespace", "serviceAccount"),
    "iam:InstanceProfile": (*_NAMED, "path"),
    "iam:Role": (*_NAMED, "path"),
    "iam:RolePolicy": (*_NAMED, "role"),
    "iam:RolePolicyAttachment": ("policyArn", "role"),
    "kms:Key": ("customerMasterKeySpec", "keyUsage", "multiRegion"),
    "vpc:SecurityGroupEgressRule": _RULE,
    "vpc:SecurityGroupIngressRule": _RULE,
}


def forcing_paths(resource: Planned) -> tuple[str, ...]:
    # The engine applies `replaceOnChanges` to the keys that a provider reports, and a step reports none.
    asked = () if step_of(resource) else resource.options.get("replaceOnChanges", ())
    return (*(provider_rules(resource) or ()), *asked)


def ignored_paths(resource: Planned) -> list[KeyPath]:
    """A step looks only at the inputs that it lists."""
    step = step_of(resource)
    unlisted = [(key,) for key in resource.inputs if step and key not in (*step.inputs, *step.replaced_by)]
    return [*map(paths.parse, resource.options.get("ignoreChanges", ())), *unlisted]


def step_of(resource: Planned) -> Step | None:
    """The provider of one of gpuyard's own resources. Only a plan made by this process has one."""
    provider = _unpickled(resource.implementation) if resource.implementation else None
    return provider if isinstance(provider, Step) else None


def provider_rules(resource: Planned) -> tuple[str, ...] | None:
    """The inputs whose change replaces the resource. None for a type whose rules are not known here."""
    package, module, kind = resource.type.split(":")
    if step := step_of(resource):
        return step.replaced_by
    if resource.type == KUBERNETES_PROVIDER:
        return ("clusterIdentifier",) if "clusterIdentifier" in resource.inputs else ("kubeconfig", "context")
    if resource.type == RELEASE:
        return ("name", "namespace")
    if package == "kubernetes" and (kind in _KUBERNETES or not _BUILT_IN_GROUP.match(module)):
        return ("metadata.name", "metadata.namespace", *_KUBERNETES.get(kind, ()))
    if package == "command":
        # Its SDK asks for a replacement on `triggers`, through `replaceOnChanges`.
        return ()
    if package == "aws" and (rules := AWS_RULES.get(f"{module.partition('/')[0]}:{kind}")) is not None:
        return (*rules, "userData") if resource.inputs.get("userDataReplaceOnChange") else rules
    return None


@cache
def _unpickled(implementation: str) -> object:
    return pickle.loads(b64decode(implementation))
