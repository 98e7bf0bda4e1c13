"""The `existing` target: a cluster that someone else made. It is looked at, and never made or deleted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import pulumi

from ....config import Problem, Stack
from ....config.pins.charts import DEVICE_PLUGIN, GPU_OPERATOR
from ....config.pins.kubernetes import END_OF_LIFE
from ....config.problems import Failure
from ....config.targets.existing import ExistingCluster
from ...addon import PART_OF
from ...cluster import K3S_CNI, Bundled, Cluster, CniPaths, GpuSupply, Target, kubernetes_provider
from ...footprint import DEFAULT_CLASS, Footprint, runtime_class
from ...generated import Remembered
from ...helm.charts import ChartSource
from ...kube import Kube, Object
from ...kube.kubeconfigs import Kubeconfig, cluster_identity
from ...node_labels import NodeLabels
from .hazards import HAZARDS

OUR_GPU_NAMESPACES = (DEVICE_PLUGIN.name, GPU_OPERATOR.name)
USUAL_CNI = CniPaths()
# By a mark in the API server's version. GKE's usual folder is read-only.
_CNI_BY_VERSION = {"k3s": K3S_CNI, "-gke.": CniPaths(bin_dir="/home/kubernetes/bin")}


@dataclass(frozen=True)
class Survey:
    bundled: Bundled
    minor: str | None = None
    is_k3s: bool = False
    cni: CniPaths = USUAL_CNI
    # Managed services sign their kubelets' certificates; kubeadm and kind do not.
    is_managed: bool = False
    foreign_namespaces: frozenset[str] = frozenset()
    # Someone else's, as namespace/name.
    device_plugin: str | None = None
    # A kubeconfig with the stack's context alone, and the current context of the one it was cut from.
    kubeconfig: str = field(default="", repr=False)
    current: str | None = None


class Existing(Target):
    facts: Survey
    hazards = HAZARDS

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        settings, key = stack.cluster_as(ExistingCluster), "kubeconfig"
        try:
            source = _source(settings)
            key = "context"
            survey = _survey(source.only(settings.context))
        except Failure as failure:
            yield Problem(("cluster", key), str(failure))
            return
        if survey.device_plugin and stack.gpu_pools and stack.gpu.stack != "none":
            cure = f"The cluster has a device plugin, {survey.device_plugin}. Set this to `none`."
            yield Problem(("gpu", "stack"), cure)

    @classmethod
    def bundled(cls, stack: Stack) -> Bundled:
        return _look(stack).bundled

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        name = stack.cluster_as(ExistingCluster).runtime_class
        notes = ["The cluster was not asked: its own pods, labels, StorageClasses and quotas were not there."]
        if stack.gpu_pools:
            notes.append(
                "Pods that ask for a GPU were given a toleration for its taint. Your cluster may not do so."
            )
        return Footprint(objects=[runtime_class(name)] if name else [], not_simulated=notes)

    def look(self, stack: Stack) -> Survey:
        return _look(stack)

    def assume(self, stack: Stack) -> Survey:
        return Survey(Bundled())

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        settings, survey = stack.cluster_as(ExistingCluster), self.facts
        opts = pulumi.ResourceOptions(parent=self)
        kubeconfig, identity = _connection(name, settings, survey, opts)
        if survey.minor and survey.minor not in END_OF_LIFE:
            pulumi.log.warn(f"The cluster runs Kubernetes {survey.minor}, which gpuyard is not made for.")
        elif survey.minor and "version" in settings.model_fields_set and survey.minor != settings.version:
            pulumi.log.warn(
                f"The cluster runs Kubernetes {survey.minor}. Set gpuyard:cluster.version to that."
            )
        labelled = [
            NodeLabels(f"{name}-{pool.name}", kubeconfig, pool.selector, labels, opts)
            for pool in stack.layout
            if (labels := {key: value for key, value in pool.labels.items() if key not in pool.selector})
        ]
        return Cluster(
            provider=kubernetes_provider(name, kubeconfig, identity, opts),
            kubeconfig=kubeconfig,
            version=survey.minor if survey.minor in END_OF_LIFE else settings.version,
            pools=stack.layout,
            ready=tuple(labelled),
            bundled=survey.bundled,
            gpu=_gpu_supply(settings, survey),
            cni=survey.cni,
            kubelets_verifiable=survey.is_k3s or survey.is_managed,
            foreign_namespaces=survey.foreign_namespaces,
        )


def _connection(
    name: str, settings: ExistingCluster, survey: Survey, opts: pulumi.ResourceOptions
) -> tuple[pulumi.Output[str], str | None]:
    """The kubeconfig, and the cluster's identity."""
    text = survey.kubeconfig
    kubeconfig = pulumi.Output.secret(text)
    if settings.context is None:
        # After `kubectl config use-context`, `up` would otherwise move everything to another cluster.
        current = survey.current or "[current]"
        first = Remembered(f"{name}-context", current, opts).value
        kubeconfig = pulumi.Output.secret(first.apply(lambda was: _if_unchanged(was, current, text)))
    return kubeconfig, cluster_identity(text) if text else None


def _if_unchanged(was: str, current: str, kubeconfig: str) -> str:
    if was != current:
        raise pulumi.RunError(
            f"gpuyard:cluster.context: This stack is on context `{was}`, and the current one is `{current}`. "
            f"Set this key to `{was}`."
        )
    return kubeconfig


def _gpu_supply(settings: ExistingCluster, survey: Survey) -> GpuSupply:
    return GpuSupply(
        driver_on_host=settings.driver == "host",
        toolkit_on_host=settings.toolkit == "host",
        runtime_class=settings.runtime_class or ("nvidia" if survey.is_k3s else None),
        containerd_socket="/run/k3s/containerd/containerd.sock" if survey.is_k3s else None,
        containerd_config="/var/lib/rancher/k3s/agent/etc/containerd/config.toml" if survey.is_k3s else None,
    )


def _source(settings: ExistingCluster) -> Kubeconfig:
    return Kubeconfig.load(settings.kubeconfig.get_secret_value() if settings.kubeconfig else None)


def _look(stack: Stack) -> Survey:
    settings = stack.cluster_as(ExistingCluster)
    source = _source(settings)
    text = source.only(settings.context)
    return replace(_survey(text), kubeconfig=text, current=source.current)


@cache
def _survey(kubeconfig: str) -> Survey:
    """What gpuyard installed does not count as the cluster's own, or the second `up` would remove it."""
    kube = Kube(kubeconfig, timeout=15)
    version = kube.request("GET", "/version")["gitVersion"]
    metrics = kube.get("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io")
    classes = kube.items("/apis/storage.k8s.io/v1/storageclasses")
    defaults = [
        c["metadata"]["name"]
        for c in classes
        if c["metadata"].get("annotations", {}).get(DEFAULT_CLASS) == "true"
    ]
    issuers = kube.items("/apis/apps/v1/deployments", labelSelector="app.kubernetes.io/name=cert-manager")
    return Survey(
        Bundled(
            metrics_server=metrics is not None and not _is_ours(metrics),
            storage_class=None if any(map(_is_ours, classes)) else next(iter(defaults), None),
            cert_manager=bool(issuers) and not any(map(_is_ours, issuers)),
        ),
        minor=".".join(version.removeprefix("v").split(".")[:2]),
        is_k3s="k3s" in version,
        cni=next((paths for mark, paths in _CNI_BY_VERSION.items() if mark in version), USUAL_CNI),
        is_managed="-eks-" in version or "-gke." in version,
        foreign_namespaces=frozenset(
            space["metadata"]["name"] for space in kube.items("/api/v1/namespaces") if not _is_ours(space)
        ),
        device_plugin=next(_foreign_plugins(kube), None),
    )


def _foreign_plugins(kube: Kube) -> Iterator[str]:
    for daemon_set in kube.items("/apis/apps/v1/daemonsets"):
        namespace, name = daemon_set["metadata"]["namespace"], daemon_set["metadata"]["name"]
        if re.search("nvidia.*device-plugin", name) and namespace not in OUR_GPU_NAMESPACES:
            yield f"{namespace}/{name}"


def _is_ours(obj: Object) -> bool:
    """Kubeflow needs the part-of label for itself on some namespaces, which then have one of gpuyard's."""
    labels = obj["metadata"].get("labels", {})
    return PART_OF.items() <= labels.items() or any(key.startswith("gpuyard.io/") for key in labels)


TARGET = Existing
