"""The hazards of tenants. A tenant's release holds its virtual cluster's database."""

from collections.abc import Iterator

import yaml

from ...changes import kubernetes, paths, values
from ...changes.diff import NAMESPACE, RELEASE, Change, Op, name_of, revealed, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind
from ...planning import Planned

HOME = step_type("TenantHome")
REMOVES = "Removes the virtual cluster{s} of tenant{s} {}, and stops the pods there. The volumes are kept."
DESTROYS = "Destroys the virtual cluster{s} of tenant{s} {}, with all volumes there."
# vCluster's values that neither name its StatefulSet nor choose its store.
HARMLESS = (
    r"sync\.(fromHost|toHost\.(pods|ingresses|services))|policies|telemetry|logging|exportKubeConfig"
    r"|controlPlane\.(proxy|coredns|distro\.k8s\.(image|apiServer)|statefulSet\.scheduling\.(?!podManagement))"
)
_STEPS = {
    step_type("TenantAccess"): "kubeconfig",
    step_type("TenantChart"): "inner Helm release",
    step_type("TenantGpuCheck"): "GPU check",
    step_type("VolumeHold"): "volume protection",
}


def _home(change: Change, context: Context) -> Iterator[Hazard]:
    name, keeps = (change.previous.inputs["tenant"],), change.previous.inputs["keepData"]
    if change.ends:
        yield Hazard(Kind.TENANT, REMOVES if keeps else DESTROYS, name)
        return
    if change.touches("keepData") and keeps:
        yield Hazard(Kind.NOTICE, "From now on, removing tenant{s} {} deletes the volumes there.", name)
    if change.resource.inputs["privileged"] and (change.op == Op.CREATE or change.touches("privileged")):
        yield Hazard(Kind.ACCESS, "Lets the users of tenant{s} {} be root on the nodes.", name)


def _virtual_cluster(change: Change, context: Context) -> Iterator[Hazard]:
    """A release, or Cluster API's object. The removal of a whole tenant is told once, by its namespace."""
    name = name_of(change.previous)
    old, new = (_values(side) for side in (change.previous, change.resource))
    edits = values.edited(old, new)
    homes = [home for home in context.of_type(HOME) if home.previous.inputs["tenant"] == name]
    leaves = any(home.ends for home in homes)
    policy = paths.parse("controlPlane.statefulSet.persistence.volumeClaim.retentionPolicy")
    if leaves and "Delete" in paths.select(old, policy).values():
        yield Hazard(
            Kind.DATA, "Deletes the database of tenant{s} {}, whose `retentionPolicy` says so.", (name,)
        )
    # Another `via` is refused before anything is deleted.
    if leaves or change.op == Op.SAME or any(home.touches("via") for home in homes):
        return
    if change.resource.type == RELEASE:
        yield from kubernetes.release(change, context)
        doubtful = any("backingStore" in path for path in edits)
    else:
        harmless = all(values.is_harmless(path, *sides, HARMLESS) for path, sides in edits.items())
        doubtful = (
            change.ends
            or not harmless
            or any("chart" in edit.path or values.is_opaque(new) for edit in change.edits)
        )
    if doubtful:
        yield Hazard(
            Kind.UNKNOWN, "It is not known whether tenant{s} {} will keep the same database.", (name,)
        )


def _values(resource: Planned) -> object:
    inputs = revealed(resource)
    if resource.type == RELEASE:
        return inputs.get("values")
    text = next(iter(paths.select(inputs, paths.parse("spec.helmRelease.values")).values()), "")
    return text if values.is_opaque(text) else yaml.safe_load(text)


HAZARDS = Hazards(
    stateless=(*_STEPS, "kubernetes:cluster.x-k8s.io/*:Cluster"),
    rules={HOME: _home},
    overrides=dict.fromkeys(
        (RELEASE, "kubernetes:infrastructure.cluster.x-k8s.io/v1alpha1:VCluster"), _virtual_cluster
    ),
    harmless_values=HARMLESS,
    titles={HOME: "tenant namespace", **_STEPS},
)
CLUSTER_API_HAZARDS = Hazards(stateless=(NAMESPACE, RELEASE, "kubernetes:operator.cluster.x-k8s.io/*"))
