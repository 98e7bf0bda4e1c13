"""What runs in the cluster: namespaces, claims, Helm releases and Ray."""

from collections.abc import Iterator

from ....components.changes import paths
from ....components.changes.diff import RELEASE, Change, Op
from ....components.changes.hazards import Hazard, Kind, Rule, Scene, gpuyard_type
from ....components.planning import Planned
from ....config.addons.kubeflow import NAMESPACE_PREFIX
from ....config.pins import charts

CLAIM = "kubernetes:core/v1:PersistentVolumeClaim"


def _name(resource: Planned) -> str:
    return str(resource.inputs.get("metadata", resource.inputs).get("name", resource.name))


def _namespace_of(resource: Planned) -> str:
    return str(resource.inputs.get("metadata", resource.inputs).get("namespace"))


def _claims_volumes(release: Planned) -> bool:
    """Whether its values ask for a volume, in one of the two ways that charts commonly spell it."""
    templated = any("volumeClaimTemplate" in path for path, _ in paths.leaves(release.inputs.get("values")))
    return templated or bool(_own_claims(release))


def _own_claims(release: Planned) -> set[str]:
    """The parts of a chart with `persistence.enabled`. Helm owns their claims, and deletes them with it.

    A value that is secret may be on.
    """
    return {
        paths.spell((_name(release), *path[:-2]))
        for path, value in paths.leaves(release.inputs.get("values"))
        if path[-2:] == ("persistence", "enabled") and value
    }


def _namespace(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    if not change.ends:
        return
    holders = [*scene.old(CLAIM), *filter(_claims_volumes, scene.old(RELEASE))]
    if any(_namespace_of(holder) == _name(old) for holder in holders):
        yield Hazard(
            Kind.DATA, "Deletes the volumes in namespace{s} {}, and all data on them.", (_name(old),)
        )
    else:
        sentence = "Deletes namespace{s} {}. The stack keeps no data there, but whatever you added is lost."
        yield Hazard(Kind.NOTICE, sentence, (_name(old),))


def _claim(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    if change.ends:
        name = f"{_namespace_of(old)}/{_name(old)}"
        yield Hazard(Kind.DATA, "Deletes the volume{s} of claim{s} {}, with all data.", (name,))


def _release(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    name = _name(old)
    if name in (charts.GPU_OPERATOR.name, charts.DEVICE_PLUGIN.name):
        yield from _gpu_stack(change, old)
    if "keepData" in old.inputs.get("values", {}):
        yield from _kubeflow(change, old)
    if change.op == Op.UPDATE and (lost := _own_claims(old) - _own_claims(change.resource)):
        yield Hazard(Kind.DATA, "Deletes the volume of {}, with all data.", tuple(lost))
    if change.ends and name == charts.LOCAL_PATH.name:
        yield Hazard(Kind.NOTICE, "Removes the default storage class. Volumes stay; new claims will wait.")


def _kubeflow(change: Change, old: Planned) -> Iterator[Hazard]:
    """What counts is `keepData` as it was deployed, since Helm uninstalls from its own record."""
    keeps, name = old.inputs["values"]["keepData"], _name(old).removeprefix("kubeflow-")
    is_user = name.startswith("user-")
    what = "the Kubeflow user{s} with namespace{s} {}" if is_user else "Kubeflow's {}"
    subject = (name.replace("user-", NAMESPACE_PREFIX, 1) if is_user else name,)
    if change.ends and keeps:
        yield Hazard(Kind.NOTICE, f"Removes {what}. The volumes are kept.", subject)
    elif change.ends:
        yield Hazard(Kind.DATA, f"Deletes {what}, with the volumes and all data on them.", subject)
    elif keeps and not change.resource.inputs["values"]["keepData"]:
        yield Hazard(Kind.NOTICE, "From now on, removing a Kubeflow user or component deletes its volumes.")


def _gpu_stack(change: Change, old: Planned) -> Iterator[Hazard]:
    """GPU Operator drains each node to change its own driver, and restarts containerd for its toolkit."""
    for part in ("driver", "toolkit"):
        switch = ("values", part, "enabled")
        managed = any(True in paths.select(side.inputs, switch).values() for side in (old, change.resource))
        edited = any(edit.path[:2] == ("values", part) for edit in change.edits)
        if managed and (edited or change.ends or change.touches("version")):
            sentence = f"May change the NVIDIA {part} on every GPU node, which restarts the GPU pods there."
            yield Hazard(Kind.RESTART, sentence)
    if change.op == Op.DELETE:
        yield Hazard(Kind.NOTICE, "Removes {}, which makes GPUs schedulable.", (_name(old),))
    elif change.op == Op.REPLACE:
        yield Hazard(
            Kind.NOTICE, "Removes {} first: no GPU pod starts until its successor is up.", (_name(old),)
        )


def _ray_cluster(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    if change.ends:
        yield Hazard(Kind.NOTICE, "Deletes the Ray cluster, which ends the jobs that run on it.")


def _tenant(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    name = (old.inputs["tenant"],)
    if change.ends and old.inputs["keepData"]:
        sentence = (
            "Removes the virtual cluster{s} of tenant{s} {}, and stops the pods there. The volumes are kept."
        )
        yield Hazard(Kind.TENANT, sentence, name)
    elif change.ends:
        yield Hazard(
            Kind.TENANT, "Destroys the virtual cluster{s} of tenant{s} {}, with all volumes there.", name
        )
    elif change.touches("via"):
        yield Hazard(Kind.REFUSED, "`via` cannot change in one step for tenant{s} {}.", name)
    elif change.touches("keepData") and old.inputs["keepData"]:
        yield Hazard(Kind.NOTICE, "From now on, removing tenant{s} {} deletes the volumes there.", name)


RULES: dict[str, Rule] = {
    "kubernetes:core/v1:Namespace": _namespace,
    "kubernetes:ray.io/v1:RayCluster": _ray_cluster,
    gpuyard_type("TenantHome"): _tenant,
    CLAIM: _claim,
    RELEASE: _release,
}
