"""The hazards of EKS. Its volumes are on EBS and outlive any node, unless local storage is on."""

from collections.abc import Iterator

from ....config.pins.charts import LOCAL_PATH
from ....config.pools import GPU_PRESENT_LABEL, POOL_LABEL
from ....config.targets.eks import EksCluster
from ....config.versions import upgrade_refusal
from ...changes import paths
from ...changes.diff import RELEASE, Change, Op
from ...changes.hazards import Context, Hazard, Hazards, Kind, needs_new_cluster, refusal


def _cluster(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    if change.ends:
        yield Hazard(Kind.CLUSTER, "Destroys the EKS cluster, and everything in it.")
        return
    if sentence := upgrade_refusal(old.inputs["version"], change.resource.inputs["version"]):
        yield refusal(f"gpuyard:cluster.version: {sentence}")
    # Among the user's own subnets it may move, as long as the VPC and the zones stay.
    moves = any(paths.overlap(("vpcConfig", "subnetIds"), edit.path) for edit in change.edits)
    vpcs, zones = context.of_type("aws:ec2/vpc:Vpc"), context.stack.cluster_as(EksCluster).network.zones
    # A stack that names no zones keeps those that it has, whichever a plan assumes.
    if moves and any(zones or vpc.op in (Op.CREATE, Op.REPLACE, Op.DELETE) for vpc in vpcs):
        yield needs_new_cluster("gpuyard:cluster.network")
        yield refusal("A cluster's VPC and zones cannot change.")
    elif moves and not vpcs:
        yield Hazard(Kind.NOTICE, "Gives the control plane other subnets. They must be in its VPC and zones.")


def _node_group(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    labels = old.inputs["labels"]
    pool = (labels[POOL_LABEL],)
    kind, nodes = (Kind.RESTART, "GPU nodes") if GPU_PRESENT_LABEL in labels else (Kind.NOTICE, "nodes")
    recycled = change.ends or change.touches("launchTemplate", "releaseVersion", "version")
    if recycled and any(release.inputs["name"] == LOCAL_PATH.name for release in context.old(RELEASE)):
        yield Hazard(Kind.DATA, "Deletes the local volumes on the nodes of pool{s} {}.", pool)
    if change.op == Op.DELETE:
        yield Hazard(kind, f"Drains and removes the {nodes} of pool{{s}} {{}}.", pool)
    elif recycled:
        yield Hazard(kind, f"Drains the {nodes} of pool{{s}} {{}}, and replaces them with new ones.", pool)
    elif change.resource.inputs["scalingConfig"]["maxSize"] < old.inputs["scalingConfig"]["maxSize"]:
        yield Hazard(
            kind, f"Ends the {nodes} of pool{{s}} {{}} that are above the new `max`, even busy ones.", pool
        )


HAZARDS = Hazards(rules={"aws:eks/cluster:Cluster": _cluster, "aws:eks/nodeGroup:NodeGroup": _node_group})
