"""What k3s, kubeadm, kind and someone else's cluster have before any add-on."""

from ...config import Stack
from ...config.demand import Demand
from ...config.pools import Pool
from ...config.targets.existing import ExistingCluster
from ...config.targets.k3s import K3sCluster
from ..cluster import Bundled
from ..footprint import LOCAL_PATH, Footprint, Object, Pods, runtime_class, storage_class

SYSTEM = "kube-system"
_KUBE_PROXY = Pods("kube-proxy", Demand(1), "every node", SYSTEM)
_KUBEADM_DNS = Pods("coredns", Demand(2, 200, 140), None, SYSTEM)
# The API server, etcd, the controller manager and the scheduler.
_STATIC_PODS = Pods("control-plane", Demand(4, 650, 100), "servers", SYSTEM)


def of_k3s(stack: Stack, bundled: Bundled) -> Footprint:
    packaged = {
        "coredns": Demand(1, 100, 70),
        "metrics-server": bundled.metrics_server and Demand(1, 100, 70),
        "local-path-provisioner": bundled.storage_class and Demand(1),
        "traefik": "traefik" in stack.cluster_as(K3sCluster).packaged and Demand(1),
    }
    return Footprint(
        namespaces=[SYSTEM],
        pods=[Pods(name, each, None, SYSTEM) for name, each in packaged.items() if isinstance(each, Demand)],
        provisioners=[LOCAL_PATH] if bundled.storage_class else [],
        objects=[
            runtime_class("nvidia"),
            *([_local(bundled.storage_class)] if bundled.storage_class else []),
        ],
        node_refusal=lacks_nvidia_runtime,
    )


def of_kubeadm(stack: Stack) -> Footprint:
    flannel = Pods("flannel", Demand(1, 100, 50), "every node", "kube-flannel")
    return Footprint(
        namespaces=[SYSTEM],
        pods=[_STATIC_PODS, _KUBE_PROXY, flannel, _KUBEADM_DNS],
        node_refusal=lacks_nvidia_runtime,
    )


def of_kind(stack: Stack) -> Footprint:
    return Footprint(
        namespaces=[SYSTEM],
        pods=[_KUBE_PROXY, Pods("kindnet", Demand(1, 100, 50), "every node", SYSTEM), _KUBEADM_DNS],
        provisioners=[LOCAL_PATH],
        objects=[_local("standard"), *([runtime_class("nvidia")] if stack.gpu_pools else [])],
        not_simulated=[
            "Each of kind's nodes offers the whole machine, so pods that fit may still overload it."
        ],
    )


def of_existing(stack: Stack) -> Footprint:
    name = stack.cluster_as(ExistingCluster).runtime_class
    notes = ["The cluster was not asked: its own pods, labels, StorageClasses and quotas were not there."]
    if stack.gpu_pools:
        notes.append(
            "Pods that ask for a GPU were given a toleration for its taint. Your cluster may not do so."
        )
    return Footprint(objects=[runtime_class(name)] if name else [], not_simulated=notes)


def lacks_nvidia_runtime(spec: Object, pool: Pool) -> str | None:
    name = spec.get("runtimeClassName", "")
    if pool.gpu or not name.startswith("nvidia"):
        return None
    return (
        f"It names the RuntimeClass {name}, and the nodes of pool {pool.name} have no such runtime. "
        "Ask for a GPU, or remove `runtimeClassName`."
    )


def _local(name: str) -> Object:
    return storage_class(name, LOCAL_PATH)
