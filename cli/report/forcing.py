"""The inputs that a provider cannot change in place. Each table follows that provider's own diff."""

import pickle
from base64 import b64decode
from functools import cache

from ...components.dynamic import Step
from ...components.planning import Planned
from ...config.problems import KeyPath
from . import paths
from .changes import KUBERNETES_PROVIDER, RELEASE

_KUBERNETES = {
    "ClusterRoleBinding": ("roleRef",),
    "ConfigMap": ("data", "binaryData"),
    "DaemonSet": ("spec.selector",),
    "Deployment": ("spec.selector",),
    "Job": ("spec.completions", "spec.parallelism", "spec.selector", "spec.template"),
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

_NAMED = ("name", "namePrefix")
_AWS: dict[str, tuple[str, ...]] = {}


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
    """None for a type whose rules are not known here."""
    package, _, kind = resource.type.split(":")
    if step := step_of(resource):
        return step.replaced_by
    if resource.type == KUBERNETES_PROVIDER:
        return ("clusterIdentifier",) if "clusterIdentifier" in resource.inputs else ("kubeconfig", "context")
    if resource.type == RELEASE:
        return ("name", "namespace")
    if package == "kubernetes":
        return ("metadata.name", "metadata.namespace", *_KUBERNETES.get(kind, ()))
    return _AWS.get(resource.type)


@cache
def _unpickled(implementation: str) -> object:
    return pickle.loads(b64decode(implementation))
