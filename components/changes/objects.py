"""What a change of Kubernetes objects does to stored data and to access, from a chart or made directly."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..kube import Object, parse_quantity
from . import paths, stateless, values
from .access import access
from .hazards import Hazard, Hazards, Kind

NAMESPACE_DATA = "Deletes the volumes in namespace{s} {}, and all data on them."
_CLAIM, _VOLUME = ("core", "PersistentVolumeClaim"), ("core", "PersistentVolume")
_STATEFUL_SET, _NAMESPACE = ("apps", "StatefulSet"), ("core", "Namespace")
_CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
# Prometheus Operator makes a StatefulSet of each, and hands on its claim template and retention policy.
_OPERATED = [
    ("monitoring.coreos.com", kind)
    for kind in ("Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler")
]
_UNDERSTOOD = (_CLAIM, _VOLUME, _STATEFUL_SET, _NAMESPACE, _CRD, *_OPERATED)
_WORKLOADS = (("apps", "Deployment"), _STATEFUL_SET, *_OPERATED)
_FEWER = re.compile(r"(?i)replicas|instances|shards|count$|delet|retain")


class Key(NamedTuple):
    kind: tuple[str, str]
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def keyed(objects: Iterable[Object], namespace: str) -> dict[Key, Object]:
    def key(obj: Object) -> Key:
        kind, metadata = (
            (str(obj.get("apiVersion")).rpartition("/")[0] or "core", obj["kind"]),
            obj["metadata"],
        )
        return Key(kind, str(metadata.get("namespace") or namespace), str(metadata.get("name")))

    return {key(obj): obj for obj in objects}


def is_understood(type_: str) -> bool:
    """Whether the rules here know what deleting an object of this Pulumi type does."""
    package, module, kind = type_.split(":")
    return package == "kubernetes" and (module.partition("/")[0], kind) in _UNDERSTOOD


def has_volumes(objects: dict[Key, Object]) -> bool:
    return any(key.kind == _CLAIM or _templates(key, obj) for key, obj in objects.items())


@dataclass(frozen=True)
class ObjectChanges:
    before: dict[Key, Object]
    after: dict[Key, Object]
    declared: Hazards
    deleted_namespaces: frozenset[str]
    # Whether the old objects are all deleted, even those that are made again.
    recreated: bool
    # Whether Helm deletes them, which spares those that are annotated to be kept.
    by_helm: bool
    # Whether the component vouches for the custom resources among them.
    vouched: bool = False
    # The volumes that outlive their claims.
    retained_volumes: frozenset[str] = frozenset()

    def hazards(self) -> Iterator[Hazard]:
        for key, old in self.before.items():
            new = self.after.get(key)
            if key.kind == _CLAIM:
                yield from self._claim(key, old, new)
            elif key.kind in (_STATEFUL_SET, *_OPERATED):
                yield from self._claim_templates(key, old, new)
            elif self.recreated and not self.vouched and _runs_at_uninstall(key, old):
                sentence = "Runs the chart's uninstall hook{s} {}, which may delete data."
                yield Hazard(Kind.UNKNOWN, sentence, (key.name,))
            elif self._is_deleted(key):
                yield from self._deleted(key, old)
            elif new:
                yield from self._updated(key, old, new)
        yield from access(_subjects(self.before), _subjects(self.after), "a role in the cluster")
        if exposed := _exposed(self.after) - _exposed(self.before):
            yield Hazard(Kind.ACCESS, "Opens {} to traffic from outside the cluster.", tuple(exposed))

    def _is_deleted(self, key: Key) -> bool:
        if key.namespace in self.deleted_namespaces:
            return True
        old, new = self.before[key], self.after.get(key)
        if self.by_helm and (hook := _annotation(new or old, "helm.sh/hook")):
            # Helm never deletes a hook with its release, but does before it runs it again.
            return bool(new) and "upgrade" in hook
        kept = self.by_helm and _annotation(old, "helm.sh/resource-policy") == "keep"
        return (self.recreated or new is None) and not kept

    def _claim(self, key: Key, old: Object, new: Object | None) -> Iterator[Hazard]:
        name = (str(key),)
        users = [user for user, obj in self.before.items() if _mounts(user, obj, key)]
        is_used = any(_mounts(user, obj, key) for user, obj in self.after.items())
        if self._is_deleted(key) and _at(old, "spec.volumeName") in self.retained_volumes:
            yield Hazard(Kind.NOTICE, "Deletes claim{s} {}. The data is kept on the volume{s}.", name)
        elif key.namespace in self.deleted_namespaces:
            yield Hazard(Kind.DATA, NAMESPACE_DATA, (key.namespace,))
        elif self._is_deleted(key):
            yield Hazard(Kind.DATA, "Deletes the volume{s} of claim{s} {}, with all data.", name)
        elif not is_used and any(map(self._goes_on, users)):
            yield Hazard(Kind.DETACHED, "What used claim{s} {} starts empty. The old data is kept.", name)
        elif new is None:
            yield Hazard(Kind.NOTICE, "Lets go of claim{s} {}. The data is kept until you delete it.", name)
        else:
            yield from _claim_edits(key, old, new)

    def _claim_templates(self, key: Key, old: Object, new: Object | None) -> Iterator[Hazard]:
        was, now = _templates(key, old), _templates(key, new or {})
        if not was:
            if now and key.kind == _STATEFUL_SET and not self.recreated:
                yield Hazard(
                    Kind.REFUSED, "Kubernetes cannot give volumes to StatefulSet{s} {}.", (str(key),)
                )
            return
        name, what = (str(key),), f"{key.kind[1]} {{}}"
        # Where a StatefulSet cannot be edited, the operator makes it again.
        remade = self._is_deleted(key) or (key.kind in _OPERATED and new is not None and was != now)
        if key.namespace in self.deleted_namespaces:
            yield Hazard(Kind.DATA, NAMESPACE_DATA, (key.namespace,))
        elif remade and any(_deletes_claims(side, "whenDeleted") for side in (old, new)):
            yield Hazard(Kind.DATA, f"Deletes the volumes of {what}, with all data.", name)
        elif new and was != now and not remade:
            yield Hazard(
                Kind.REFUSED, f"Kubernetes cannot change the volume claim templates of {what}.", name
            )
        elif was.keys() - now.keys() and self._goes_on(key):
            yield Hazard(Kind.DETACHED, f"What ran as {what} starts empty. The old volumes are kept.", name)
        elif new is None:
            yield Hazard(Kind.NOTICE, f"Removes {what}. The volumes are kept until you delete them.", name)
        elif _size(new) < _size(old) and any(_deletes_claims(side, "whenScaled") for side in (old, new)):
            yield Hazard(Kind.DATA, f"Deletes the volumes of the pods that {what} loses.", name)
        elif _size(new) < _size(old):
            yield Hazard(Kind.NOTICE, f"Scales down {what}. The volumes of its last pods are kept.", name)
        elif was != now:
            yield Hazard(Kind.NOTICE, f"The volumes that {what} has keep their size and class.", name)

    def _goes_on(self, workload: Key) -> bool:
        """Whether it stays, or a workload appears that may be the same under another name."""
        return workload in self.after or any(
            key.kind in _WORKLOADS for key in self.after.keys() - self.before
        )

    def _deleted(self, key: Key, old: Object) -> Iterator[Hazard]:
        name = (key.name,)
        if key.kind == _NAMESPACE:
            yield Hazard(Kind.DATA, "Deletes namespace{s} {}, with every volume there.", name)
        elif key.kind == _VOLUME and _at(old, "spec.persistentVolumeReclaimPolicy") not in (None, "Retain"):
            yield Hazard(Kind.DATA, "Deletes volume{s} {}, with all data.", name)
        elif key.kind == _CRD:
            sentence = "Deletes CRD{s} {}, and so every such object in the cluster, with what it holds."
            yield Hazard(Kind.NOTICE if self.vouched else Kind.UNKNOWN, sentence, name, unseen=True)
        elif self._is_undeclared(key, old):
            sentence = f"Deletes {key.kind[1]} {{}}. What such an object holds is not known."
            yield Hazard(Kind.UNKNOWN, sentence, name)

    def _updated(self, key: Key, old: Object, new: Object) -> Iterator[Hazard]:
        if self._is_undeclared(key, old) and any(
            values.STORAGE.search(values.dotted(path))
            or (_FEWER.search(str(path[-1])) and not _grows(*sides))
            for path, sides in values.edited(old.get("spec"), new.get("spec")).items()
            if path
        ):
            sentence = f"Changes the storage or size of {key.kind[1]} {{}}. Its effect is not known."
            yield Hazard(Kind.UNKNOWN, sentence, (key.name,))

    def _is_undeclared(self, key: Key, obj: Object) -> bool:
        type_ = f"kubernetes:{key.kind[0]}/{str(obj.get('apiVersion')).rpartition('/')[2]}:{key.kind[1]}"
        if key.kind in _UNDERSTOOD or stateless.is_stateless(type_) or self.declared.is_stateless(type_):
            return False
        return type_ not in self.declared.rules and (not self.vouched or values.asks_for_storage(obj))


def _claim_edits(key: Key, old: Object, new: Object) -> Iterator[Hazard]:

    name = (str(key),)
    for field in ("storageClassName", "accessModes", "volumeMode"):
        was, now = _at(old, f"spec.{field}"), _at(new, f"spec.{field}")
        if was and now and was != now:
            yield Hazard(Kind.REFUSED, f"Kubernetes cannot change the `{field}` of claim{{s}} {{}}.", name)
        elif was != now:
            yield Hazard(Kind.NOTICE, f"`up` fails unless claim{{s}} {{}} already had this `{field}`.", name)
    sizes = [str(_at(side, "spec.resources.requests.storage")) for side in (old, new)]
    readable = all(re.fullmatch(r"\d+(\.\d+)?([kMGTP]|[KMGTP]i)?", size) for size in sizes)
    if readable and parse_quantity(sizes[1]) < parse_quantity(sizes[0]):
        yield Hazard(Kind.REFUSED, "Kubernetes cannot shrink claim{s} {}.", name)


def _at(obj: Object | None, path: str) -> Any:
    return next(iter(paths.select(obj, paths.parse(path)).values()), None)


def _annotation(obj: Object, name: str) -> str:
    return str(_at(obj, f'metadata.annotations["{name}"]') or "")


def _runs_at_uninstall(key: Key, obj: Object) -> bool:
    return key.kind[1] in ("Job", "Pod") and "-delete" in _annotation(obj, "helm.sh/hook")


def _templates(key: Key, obj: Object) -> dict[Any, Any]:
    """The specs of the claims that each of a workload's pods gets, by their names."""
    templates = _at(obj, "spec.volumeClaimTemplates") if key.kind == _STATEFUL_SET else None
    if key.kind in _OPERATED and all(
        _at(obj, f"spec.storage.{way}") is None for way in ("emptyDir", "ephemeral")
    ):
        templates = [_at(obj, "spec.storage.volumeClaimTemplate")]
    listed = templates if isinstance(templates, list) else [templates]
    return {_at(template, "metadata.name"): _at(template, "spec") for template in listed if template}


def _deletes_claims(obj: Object | None, when: str) -> bool:
    return _at(obj, f"spec.persistentVolumeClaimRetentionPolicy.{when}") not in (None, "Retain")


def _size(obj: Object) -> int:
    replicas, shards = (_at(obj, f"spec.{key}") for key in ("replicas", "shards"))
    return (replicas if isinstance(replicas, int) else 1) * (shards if isinstance(shards, int) else 1)


def _grows(old: Any, new: Any) -> bool:
    return type(old) is type(new) is int and new > old


def _mounts(user: Key, obj: Object, claim: Key) -> bool:
    if user.kind not in _WORKLOADS or user.namespace != claim.namespace:
        return False
    volumes = paths.children(_at(obj, "spec.template.spec.volumes") or _at(obj, "spec.volumes")).values()
    # A claim template takes the place of a volume of its name.
    return any(
        _at(volume, "persistentVolumeClaim.claimName") == claim.name
        and _at(volume, "name") not in _templates(user, obj)
        for volume in volumes
    )


def _subjects(objects: dict[Key, Object]) -> set[str]:
    """The people and groups that are given a role, and any service account that is made an administrator."""
    return {
        f"{_at(subject, 'name')} ({_at(obj, 'roleRef.name')})"
        for key, obj in objects.items()
        if key.kind[1] in ("RoleBinding", "ClusterRoleBinding")
        for subject in paths.children(obj.get("subjects")).values()
        if _at(subject, "kind") != "ServiceAccount" or _at(obj, "roleRef.name") == "cluster-admin"
    }


def _exposed(objects: dict[Key, Object]) -> set[str]:
    return {
        f"{key.kind[1]} {key}"
        for key, obj in objects.items()
        if key.kind[1] in ("Ingress", "HTTPRoute")
        or (key.kind == ("core", "Service") and _at(obj, "spec.type") in ("LoadBalancer", "NodePort"))
    }
