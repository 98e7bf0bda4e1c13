"""The hazards of k3s and kubeadm, whose volumes are folders on the hosts' own disks."""

from collections.abc import Iterator

from ...config import Stack
from ...config.hosts.cluster import HostCluster, HostPool
from ...config.pools import GPU_PRESENT_LABEL, POOL_LABEL
from ..changes.diff import NAMESPACE, RELEASE, Change, Op, step_type
from ..changes.hazards import Context, Hazard, Hazards, Kind, destroys_cluster, needs_new_cluster, refusal
from ..planning import Planned

COMMAND = "command:remote:Command"
INSTANCE = "aws:ec2/instance:Instance"
NODE = step_type("Node")


def _host(node: Planned) -> str:
    platform = (node.parent or "").rpartition("::")[2]
    return node.name.removeprefix(f"{platform}-").removesuffix("-node")


def _wiped(node: Planned) -> Hazard:
    if node.inputs["role"] == "server":
        sentence = "Wipes server{s} {}, with the cluster's database and the local volumes there."
        return Hazard(Kind.SERVER, sentence, (_host(node),))
    return Hazard(Kind.DATA, "Wipes worker{s} {}, with the local volumes there.", (_host(node),))


def _restarted(node: Planned, sentence: str) -> Hazard:
    has_gpus = GPU_PRESENT_LABEL in node.inputs["labels"]
    nodes = "GPU node{s} {}" if has_gpus else "node{s} {}"
    return Hazard(Kind.RESTART if has_gpus else Kind.NOTICE, sentence.replace("{}", nodes), (_host(node),))


def _node(change: Change, context: Context) -> Iterator[Hazard]:
    """A host that is wiped is told by what wipes it: its uninstall, or its VM."""
    old = change.previous
    uninstall = context.named(COMMAND, f"{old.name.removesuffix('-node')}-uninstall")
    if change.ends and uninstall and not uninstall.ends:
        if old.inputs["role"] == "server":
            yield Hazard(Kind.SERVER, "Drops server{s} {} from the cluster, for good.", (_host(old),))
        else:
            yield Hazard(
                Kind.NOTICE, "Drops worker{s} {} from the cluster, and wipes nothing.", (_host(old),)
            )


def _command(change: Change, context: Context) -> Iterator[Hazard]:
    """Only an uninstall has a `delete`. Every other script may run again, or be forgotten."""
    old = change.previous
    node = context.named(NODE, f"{old.name.removesuffix('-uninstall')}-node")
    if change.ends and old.inputs.get("delete") and old.name.endswith("-uninstall") and node and node.old:
        yield _wiped(node.old)


def _instance(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    node = context.named(NODE, f"{old.name}-node")
    if node is None or node.old is None:
        if change.ends:
            yield Hazard(Kind.DATA, "Deletes VM{s} {}, with whatever is on its disk.", (old.name,))
        return
    if change.ends or (change.touches("instanceType") and _changes_arch(old, context)):
        yield _wiped(node.old)
        return
    if change.touches("instanceType"):
        yield _restarted(node.old, "Stops and starts {}, with no drain.")
    before, after = (side.inputs["rootBlockDevice"]["volumeSize"] for side in (old, change.resource))
    if after < before:
        yield Hazard(Kind.REFUSED, "AWS cannot shrink the disk{s} of {}.", (_host(node.old),))


def _changes_arch(vm: Planned, context: Context) -> bool:
    """The provider replaces a VM that moves between x86 and Arm."""
    pools = [*context.stack.layout, *(context.old_stack.layout if context.old_stack else ())]
    return len({pool.arch for pool in pools if pool.name == vm.inputs["tags"][POOL_LABEL]}) > 1


def _enrolment(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    host = old.name.removesuffix("-enrolment")
    node, prepare = context.named(NODE, f"{host}-node"), context.named(COMMAND, f"{host}-prepare")
    # Registry logins restart a node too, and travel on stdin.
    if (change.touches("restartsOn") or (prepare and prepare.touches("stdin"))) and node and node.old:
        drains = old.inputs["role"] == "worker"
        sentence = "Drains {}, and restarts Kubernetes there." if drains else "Restarts Kubernetes on {}."
        yield _restarted(node.old, sentence)


def _roster(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    if change.op != Op.UPDATE:
        return
    fixed = {edit.path[1] for edit in change.edits if edit.path[0] == "fixed"}
    # What `auto` chooses follows the hosts. Naming its old choice undoes that, and destroys nothing.
    if context.stack.cluster_as(HostCluster).network == "auto":
        fixed.discard("network")
    if fixed:
        yield needs_new_cluster(*(f"gpuyard:cluster.{key}" for key in fixed))
    vms = {host: context.named(INSTANCE, f"{old.name}-{host}") for host in old.inputs["servers"]}
    if not any(
        host in change.resource.inputs["servers"] and not (vm and vm.ends) for host, vm in vms.items()
    ):
        yield Hazard(Kind.CLUSTER, "Leaves none of the present servers, which destroys the cluster.")


def _network(change: Change, context: Context) -> Iterator[Hazard]:
    """The state keeps the first value, so Pulumi sees no change, and the program then refuses the new one."""
    old = change.previous
    if old.name.endswith("-network") and change.new and change.new.inputs["value"] != old.inputs["value"]:
        key = "subnet" if old.inputs["value"].startswith("subnet-") else "vpcCidr"
        yield needs_new_cluster(f"gpuyard:cluster.{key}")
        yield refusal(f"The VMs are in {old.inputs['value']}, and cannot move.")


def _settings(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    """What a host's own check refuses, and what only counts for VMs that are yet to be made."""
    before = {entry.host.identity: entry.host for entry in old.cluster_as(HostCluster).listed(old)}
    for entry in new.cluster_as(HostCluster).listed(new):
        host, was = entry.host, before.get(entry.host.identity)
        if was is None or host.dead:
            continue
        name = (host.identity,)
        if host.node_name and was.node_name and host.node_name != was.node_name:
            cure = "Remove the host, run `up`, and add it again."
            yield Hazard(
                Kind.REFUSED, f"The `nodeName` of {{}} cannot change once it has joined. {cure}", name
            )
        elif host.node_name and not was.node_name:
            yield Hazard(Kind.NOTICE, "`up` fails unless {} has joined under the new `nodeName`.", name)
        addresses = {was.private_address, host.private_address}
        if entry.is_server and len(addresses - {None}) == 2:
            yield Hazard(Kind.REFUSED, "etcd cannot follow server{s} {} to another `privateAddress`.", name)
    pools = old.pools_as(HostPool)
    for key, pool in new.pools_as(HostPool).items():
        if (pool.zone, pool.image) != (pools.get(key, pool).zone, pools.get(key, pool).image):
            sentence = "The VMs that pool{s} {} has keep their zone and image. Only new ones get the new."
            yield Hazard(Kind.NOTICE, sentence, (key,))


_TITLES = {
    step_type("ClusterId"): "cluster identity",
    step_type("ClusterReady"): "readiness check",
    step_type("Enrolment"): "node registration",
    step_type("Lead"): "server to join through",
    step_type("Roster"): "host list",
    step_type("SshKey"): "SSH key",
    NODE: "node",
    COMMAND: "script",
}
HAZARDS = Hazards(
    # The release and its namespace are the pod network's.
    stateless=(NAMESPACE, RELEASE, *map(step_type, ("ClusterReady", "Lead", "SshKey"))),
    settings=_settings,
    titles=_TITLES,
    rules={
        INSTANCE: _instance,
        COMMAND: _command,
        NODE: _node,
        step_type("ClusterId"): destroys_cluster("Destroys the cluster, and everything in it."),
        step_type("Enrolment"): _enrolment,
        step_type("Remembered"): _network,
        step_type("Roster"): _roster,
    },
)
