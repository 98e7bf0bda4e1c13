"""The CSI drivers. gpuyard's volumes are static, so only each driver's pod on the nodes is needed."""

from collections.abc import Iterator
from dataclasses import dataclass

from ....config import Stack
from ....config.addons.volumes import Source
from ....config.demand import Demand
from ....config.pins import charts
from ...cloud import Statement, allow
from ...footprint import Footprint, Pods
from ...helm.releases import Values

S3_ACCOUNT = "kube-system/s3-csi-driver-sa"
# The autoscaler would otherwise stop the driver before the pods that it serves, which then cannot unmount.
_STAYS = {"cluster-autoscaler.kubernetes.io/enable-ds-eviction": "false"}


@dataclass(frozen=True)
class Driver:
    name: str
    chart: charts.Chart
    values: Values
    # Of its pod on each node.
    demand: Demand


DRIVERS: dict[Source, Driver] = {
    "efs": Driver(
        "efs.csi.aws.com",
        charts.EFS_DRIVER,
        # As a hook, the CSIDriver would be deleted and made again at every upgrade.
        {
            "controller": {"create": False},
            "node": {"podAnnotations": _STAYS},
            "useHelmHooksForCSIDriver": False,
        },
        Demand(1, 0, 0),
    ),
    "s3": Driver("s3.csi.aws.com", charts.S3_DRIVER, {}, Demand(1, 10, 40)),
    "nfs": Driver(
        "nfs.csi.k8s.io",
        charts.NFS_DRIVER,
        {
            "controller": {"replicas": 0, "enableSnapshotter": False},
            # With it, a notebook's `fsGroup` would change the group of every file on the export.
            "feature": {"enableFSGroupPolicy": False},
        },
        Demand(1, 30, 60),
    ),
}


def footprint(stack: Stack) -> Footprint:
    sources = sorted({volume.source for volume in stack.volumes.values()})
    return Footprint(
        pods=[Pods(f"the {source} driver", DRIVERS[source].demand, on="every node") for source in sources],
        not_simulated=["Shared volumes' claims were bound, and nothing was mounted."],
    )


def bucket_rights(stack: Stack, partition: str) -> Iterator[Statement]:
    """What the S3 driver's role may do: in each volume's prefix alone, and write only where it is asked."""
    for _, volume in sorted(stack.volumes.items()):
        if s3 := volume.s3:
            bucket, inside = f"arn:{partition}:s3:::{s3.bucket}", f"{s3.prefix}/*" if s3.prefix else "*"
            within = {"Condition": {"StringLike": {"s3:prefix": inside}}} if s3.prefix else {}
            yield allow(["s3:ListBucket"], bucket, **within)
            writing = (
                ["s3:PutObject", "s3:AbortMultipartUpload", "s3:DeleteObject"] if volume.writable else []
            )
            yield allow(["s3:GetObject", *writing], f"{bucket}/{inside}")
