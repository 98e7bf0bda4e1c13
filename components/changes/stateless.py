"""The resource types that are known to hold data, or to hold none, whoever makes them."""

from fnmatch import fnmatchcase
from functools import cache

from .diff import step_type

_KUBERNETES = {
    "core": "Binding ConfigMap Endpoints LimitRange Pod ResourceQuota Secret Service ServiceAccount",
    "apps": "DaemonSet Deployment ReplicaSet",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
    "storage.k8s.io": "CSIDriver StorageClass",
}
_KUBERNETES_GROUPS = (
    "autoscaling batch policy cert-manager.io *.istio.io traefik.io admissionregistration.k8s.io "
    "apiregistration.k8s.io coordination.k8s.io discovery.k8s.io flowcontrol.apiserver.k8s.io "
    "*networking.k8s.io node.k8s.io rbac.authorization.k8s.io scheduling.k8s.io"
)
_AWS = {
    "autoscaling": "Tag",
    "ec2": "Eip EipAssociation InternetGateway KeyPair LaunchTemplate NatGateway PlacementGroup Route "
    "RouteTable RouteTableAssociation SecurityGroup SecurityGroupRule Subnet Tag Vpc VpcEndpoint",
    "eks": "AccessEntry AccessPolicyAssociation Addon PodIdentityAssociation",
    "iam": "InstanceProfile Policy Role RolePolicy RolePolicyAttachment",
    "vpc": "SecurityGroupEgressRule SecurityGroupIngressRule",
}
# gpuyard's own resources that several components make, with what users call them.
SHARED_STEPS = {
    step_type("ChartCrds"): "chart CRDs",
    step_type("GeneratedSecret"): "generated secret",
    step_type("NodeLabels"): "node labels",
    step_type("Remembered"): "remembered setting",
}
_STATELESS = (
    "pulumi:providers:*",
    *(f"kubernetes:{group}/*:{kind}" for group, kinds in _KUBERNETES.items() for kind in kinds.split()),
    *(f"kubernetes:{group}/*" for group in _KUBERNETES_GROUPS.split()),
    *(f"aws:{module}/*:{kind}" for module, kinds in _AWS.items() for kind in kinds.split()),
    *SHARED_STEPS,
)

# What users call each. Any other type that is not stateless is reported as unknown.
HOLDS_DATA = {
    "aws:cloudwatch/logGroup:LogGroup": "log group",
    "aws:dynamodb/table:Table": "table",
    "aws:ebs/volume:Volume": "volume",
    "aws:ecr/repository:Repository": "image repository",
    "aws:efs/fileSystem:FileSystem": "file system",
    "aws:fsx/lustreFileSystem:LustreFileSystem": "file system",
    "aws:rds/cluster:Cluster": "database",
    "aws:rds/instance:Instance": "database",
    "aws:s3/bucket:Bucket": "bucket",
    "aws:s3/bucketV2:BucketV2": "bucket",
}


@cache
def is_stateless(type_: str) -> bool:
    return any(fnmatchcase(type_, pattern) for pattern in _STATELESS)
