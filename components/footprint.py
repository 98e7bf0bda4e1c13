"""What an add-on or a target takes up in a cluster, and what it does to users' pods.

A rehearsal, the capacity check and monitoring read these records, and name no add-on or target.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..config.demand import Demand
from ..config.nodes import HOSTNAME_LABEL
from ..config.pools import Pool
from ..config.problems import KeyPath
from .kube import Object, manifest


@dataclass(frozen=True)
class Pods:
    """Pods that are always there. Give the least that they request, so that nothing is refused wrongly."""

    name: str
    # Of all of them together, or of those on one node where `on` is given.
    demand: Demand
    # A DaemonSet's nodes. Other pods run on untainted nodes.
    on: Literal["every node", "GPU nodes", "servers"] | None = None
    # Give it for pods that no chart makes in a rehearsal. Stand-ins then take their room in that namespace.
    stand_in_namespace: str | None = None


SYSTEM = "kube-system"
# What kubeadm installs, under kind too.
KUBEADM_PODS = (
    Pods("kube-proxy", Demand(1), "every node", SYSTEM),
    Pods("coredns", Demand(2, 200, 140), None, SYSTEM),
)


@dataclass(frozen=True)
class Metrics:
    """Pods that Prometheus scrapes when monitoring is on."""

    # Part of the PodMonitor's resource name, so it never changes.
    name: str
    labels: Mapping[str, str]
    # None for every namespace.
    namespace: str | None
    # The name of the containers' port.
    port: str = "metrics"
    # Labels of the pods that their series get too.
    pod_labels: Sequence[str] = ()


@dataclass(frozen=True)
class Provisioner:
    """A source of volumes that runs in the cluster, by the name that StorageClasses give it."""

    name: str
    access_modes: Sequence[str]
    # The node label that a volume is tied to, once its first pod has a node.
    topology: str | None = None


DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
ONE_NODE_MODES = ("ReadWriteOnce", "ReadWriteOncePod")
LOCAL_PATH = Provisioner("rancher.io/local-path", ONE_NODE_MODES, HOSTNAME_LABEL)


@dataclass
class PodSet:
    """Pods of one workload that are all alike."""

    role: str
    # A pod template: `spec`, and perhaps `metadata`.
    template: Object
    count: int
    # Whether they have ended by the time that the workload's other pods start.
    runs_first: bool = False
    # For a group that has no pod until an autoscaler adds some, a heading for such groups: "Ray workers".
    on_demand: str | None = None


@dataclass
class Workload:
    """An object, and what its controller would make of it."""

    # Its `metadata` always has a `name` and a `namespace`.
    obj: Object
    pod_sets: list[PodSet] = field(default_factory=list)
    # Whether the pods wait until someone, such as a queue, lets them start.
    suspended: bool = False
    # What else the controller makes: claims, quotas.
    objects: list[Object] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Admission:
    """Whether a workload may start. The message is a sentence for the user: by whom, or why not."""

    admitted: bool
    message: str


# Finds another object by apiVersion, kind, name and namespace, among the user's and then in the cluster.
Lookup = Callable[[str, str, str, str | None], Object | None]
# Says what an operator makes of an object. Raises `Failure` where the operator would refuse it.
Operator = Callable[[Object, Lookup], Workload]


@dataclass(frozen=True)
class Footprint:
    # A rehearsal counts the pods in these as the add-on's.
    namespaces: Sequence[str] = ()
    pods: Sequence[Pods] = ()
    # If given, a stack whose nodes cannot hold the platform is refused under this key, not only warned of.
    must_fit: KeyPath = ()
    metrics: Sequence[Metrics] = ()
    provisioners: Sequence[Provisioner] = ()
    # Objects that the real cluster has and a sandbox may lack, since no operator or cloud makes them there.
    objects: Sequence[Object] = ()
    # By `group/Kind`, such as `ray.io/RayCluster`.
    operators: Mapping[str, Operator] = field(default_factory=dict)
    # Asked of each of the user's workloads, in their order. It may edit the pods' templates and `suspended`,
    # as a webhook or a queue would. None is no verdict. One footprint serves a whole rehearsal.
    admit: Callable[[Workload], Admission | None] | None = None
    # Why a node of the pool would not start a pod with this spec, although the scheduler may choose it.
    node_refusal: Callable[[Object, Pool], str | None] | None = None
    # Prefixes of the labels that it gives to running nodes. A rehearsal knows only some of those labels.
    discovered_labels: Sequence[str] = ()
    # Sentences on what a rehearsal leaves out of this add-on or target.
    not_simulated: Sequence[str] = ()


def runtime_class(name: str) -> Object:
    return manifest("node.k8s.io/v1", "RuntimeClass", name, handler=name)


def storage_class(name: str, provisioner: Provisioner, *, default: bool = True) -> Object:
    metadata = {"annotations": {DEFAULT_CLASS: str(default).lower()}}
    source = {"provisioner": provisioner.name, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest("storage.k8s.io/v1", "StorageClass", name, metadata=metadata, **source)


def lacks_nvidia_runtime(spec: Object, pool: Pool) -> str | None:
    """The `node_refusal` of a target that gives NVIDIA's runtime to its GPU nodes alone."""
    name = spec.get("runtimeClassName", "")
    if pool.gpu or not name.startswith("nvidia"):
        return None
    return (
        f"It names the RuntimeClass {name}, and the nodes of pool {pool.name} have no such runtime. "
        "Ask for a GPU, or remove `runtimeClassName`."
    )
