"""The hazards of EKS. Its volumes are on EBS and outlive any node, unless local storage is on."""

from collections.abc import Iterator

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.pins.charts import LOCAL_PATH
from ....config.pools import GPU_PRESENT_LABEL, POOL_LABEL
from ....config.targets.eks import EksCluster
from ....config.versions import upgrade_refusal
from ...changes import kubernetes, paths
from ...changes.access import access, address_access
from ...changes.diff import CLAIM, RELEASE, Change, Op, component, name_of, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind, needs_new_cluster, refusal
from ...changes.words import code, listed
from ...planning import UNKNOWN, Planned
from .autoscaler import Autoscaler

NODE_GROUP = "aws:eks/nodeGroup:NodeGroup"
_STEPS = {
    step_type("EksLeftovers"): "network clean-up",
    step_type("EksNoRebalancing"): "zone rebalancing setting",
    step_type("EksSweep"): "load balancer clean-up",
    step_type("EksUpdateStrategy"): "node update strategy",
}


def _cluster(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    if change.ends:
        yield Hazard(Kind.CLUSTER, "Destroys the EKS cluster, and everything in it.")
        return
    yield from address_access(_public_cidrs(old), _public_cidrs(change.resource), "the Kubernetes API")
    yield from _stranded_volumes(context)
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


def _public_cidrs(cluster: Planned) -> list[str]:
    config = cluster.inputs["vpcConfig"]
    return list(config.get("publicAccessCidrs") or ["0.0.0.0/0"]) if config["endpointPublicAccess"] else []


def _stranded_volumes(context: Context) -> Iterator[Hazard]:
    """An EBS volume stays in its zone, and its pod waits for ever once no node can start there."""
    left = _zones_left(context, open_only=True)
    holders = [
        component(release)
        for release in (context.old(RELEASE) if left else ())
        if kubernetes.may_hold_data(release, context)
    ]
    holders += map(name_of, context.old(CLAIM))
    if left and holders:
        sentence = (
            f"No pool for the add-ons is left in {listed(left)}. The volumes that {{}} has there stay "
            "behind, and their pods cannot start. Keep a pool in that zone."
        )
        yield Hazard(Kind.DETACHED, sentence, tuple(holders))
    elif left := left | _zones_left(context, open_only=False):
        sentence = "Takes pools out of {}. Any volume that their pods have there stays behind."
        yield Hazard(Kind.NOTICE, sentence, tuple(left))


def _zones_left(context: Context, *, open_only: bool) -> set[str]:
    """The zones that the open pools leave, or else the others. Without the old stack, their subnets."""
    if context.old_stack is None:
        before, after = (
            {
                subnet
                for change in context.of_type(NODE_GROUP)
                if (group := getattr(change, side)) and open_only != bool(group.inputs.get("taints"))
                for subnet in paths.children(group.inputs["subnetIds"]).values()
            }
            for side in ("old", "new")
        )
        return before - after
    before, after = (
        {stack.pools_as(EksPool)[pool.name].zone for pool in stack.layout if pool.is_open == open_only}
        for stack in (context.old_stack, context.stack)
    )
    if None in after:
        named = context.stack.cluster_as(EksCluster).network.zones
        return {zone for zone in before - after if zone and named and zone not in named}
    return {zone or "the other zones" for zone in before - after} if after else set()


def _node_group(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    labels = old.inputs["labels"]
    pool = (labels[POOL_LABEL],)
    kind, nodes = (Kind.RESTART, "GPU nodes") if GPU_PRESENT_LABEL in labels else (Kind.NOTICE, "nodes")
    recycled = change.ends or change.touches("launchTemplate", "releaseVersion", "version")
    shrinks = change.resource.inputs["scalingConfig"]["maxSize"] < old.inputs["scalingConfig"]["maxSize"]
    if (recycled or shrinks) and any(
        release.inputs["name"] == LOCAL_PATH.name for release in context.old(RELEASE)
    ):
        yield Hazard(Kind.DATA, "Deletes the local volumes on the nodes of pool{s} {}.", pool)
    if change.op == Op.DELETE:
        yield Hazard(kind, f"Drains and removes the {nodes} of pool{{s}} {{}}.", pool)
    elif recycled:
        yield Hazard(kind, f"Drains the {nodes} of pool{{s}} {{}}, and replaces them with new ones.", pool)
    elif shrinks:
        yield Hazard(
            kind, f"Ends the {nodes} of pool{{s}} {{}} that are above the new `max`, even busy ones.", pool
        )


def _admin(change: Change, context: Context) -> Iterator[Hazard]:
    before, after = ([side.inputs["principalArn"]] if side else [] for side in (change.old, change.new))
    reads = change.resource.inputs["policyArn"].endswith("ViewPolicy")
    return access(before, after, "the right to read every Secret" if reads else "full control of the cluster")


def _member(change: Change, context: Context) -> Iterator[Hazard]:
    before, after = (
        side.inputs.get("kubernetesGroups", ()) if side else () for side in (change.old, change.new)
    )
    principal = [change.resource.inputs["principalArn"]]
    for group in sorted({*before} ^ {*after}):
        had, has = (principal if group in side else [] for side in (before, after))
        yield from access(had, has, f"the rights of {code(group)}")


def _key(change: Change, context: Context) -> Iterator[Hazard]:
    if change.ends and not any(cluster.ends for cluster in context.of_type("aws:eks/cluster:Cluster")):
        yield Hazard(Kind.DATA, "Deletes the key that the cluster's Secrets are encrypted with.")


def _replaced_for(resource: Planned, old: Stack, new: Stack) -> Iterator[str]:
    """A plan does not know which of the user's own subnets is in a pool's zone."""
    if resource.type == NODE_GROUP and resource.inputs["subnetIds"] == [UNKNOWN]:
        pools = [stack.pools_as(EksPool).get(resource.inputs["labels"][POOL_LABEL]) for stack in (old, new)]
        if len({pool.zone for pool in pools if pool}) == 2 and new.cluster_as(EksCluster).network.subnets:
            yield "subnetIds"


def _settings(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    before, after = old.cluster_as(EksCluster), new.cluster_as(EksCluster)
    for account in sorted(before.pod_roles | after.pod_roles):
        was, now = (side.pod_roles.get(account, ()) for side in (before, after))
        for policy in sorted({*was} ^ {*now}):
            had, has = ([account] if policy in side else [] for side in (was, now))
            yield from access(had, has, f"the IAM policy {code(policy.rpartition('/')[2])}")
    pinned = tuple(name for name, pool in new.pools_as(EksPool).items() if pool.zone and name in old.pools)
    if (
        not context.diff.real
        and pinned
        and before.network.subnets
        and {*before.network.subnets} != {*after.network.subnets}
    ):
        sentence = "If a subnet changes in the zone of pool{s} {}, every node there is replaced."
        local = any(name_of(release) == LOCAL_PATH.name for release in context.old(RELEASE))
        yield Hazard(Kind.UNKNOWN if local else Kind.RESTART, sentence, pinned)


HAZARDS = Hazards(
    # The autoscaler's resources have the target's URN.
    stateless=(*Autoscaler.hazards.stateless, *_STEPS),
    rules={
        "aws:eks/accessEntry:AccessEntry": _member,
        "aws:eks/accessPolicyAssociation:AccessPolicyAssociation": _admin,
        "aws:eks/cluster:Cluster": _cluster,
        "aws:kms/key:Key": _key,
        NODE_GROUP: _node_group,
    },
    settings=_settings,
    replaced_for=_replaced_for,
    titles=_STEPS,
)
