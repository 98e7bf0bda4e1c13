"""The cluster as kind is asked to make it, and the labels and taints that its nodes get afterwards."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from ....config import Stack
from ....config.pins import kind as pins
from ....config.pools import Pool
from ....config.targets.kind import CONTROL_PLANE, KindCluster, Worker, workers
from ...kube.kubeconfigs import one_context

LOOPBACK = "127.0.0.1"
API_PORT = 6443
CARD_MOUNTS = "/var/run/nvidia-container-devices"
CONTROL_PLANE_TAINT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
# Every node sees the machine's PCI bus, so GPU Operator would take them all for GPU nodes.
NO_OPERANDS = {"nvidia.com/gpu.deploy.operands": "false"}

# They name no apiVersion, so kind fits them to the node's kubeadm. cluster.sh fills in the words in capitals.
_KUBEADM_PATCHES = (
    # A pod that asks for a GPU needs no toleration of its own.
    {
        "kind": "ClusterConfiguration",
        "apiServer": {
            "extraArgs": {"enable-admission-plugins": "NodeRestriction,ExtendedResourceToleration"}
        },
    },
    # kind's own join token is the same in every cluster.
    {"kind": "InitConfiguration", "bootstrapTokens": [{"token": "JOIN_TOKEN"}]},
    {"kind": "JoinConfiguration", "discovery": {"bootstrapToken": {"token": "JOIN_TOKEN"}}},
)
_OWNER_MARK = "/etc/gpuyard/owner-OWNER"


@dataclass(frozen=True)
class Shape:
    platform: str
    stack: Stack

    @property
    def settings(self) -> KindCluster:
        return self.stack.cluster_as(KindCluster)

    @property
    def name(self) -> str:
        return self.settings.name or f"gpuyard-{self.platform}"

    @property
    def control_plane(self) -> str:
        return f"{self.name}-control-plane"

    @cached_property
    def workers(self) -> dict[str, Worker]:
        """By the names that kind gives them."""
        numbered = enumerate(workers(self.stack), 1)
        return {f"{self.name}-worker{number if number > 1 else ''}": worker for number, worker in numbered}

    def config(self) -> str:
        image = self.settings.node_image or pins.NODE_IMAGES[self.settings.version]

        def node(role: str, cards: tuple[int, ...]) -> dict[str, Any]:
            paths = [_OWNER_MARK, *(f"{CARD_MOUNTS}/{card}" for card in cards)]
            mounts = [{"hostPath": "/dev/null", "containerPath": path} for path in paths]
            return {"role": role, "image": image, "extraMounts": mounts}

        config = {
            "kind": "Cluster",
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "networking": self._networking(),
            "kubeadmConfigPatches": [yaml.safe_dump(patch) for patch in _KUBEADM_PATCHES],
            "nodes": [node("control-plane", ()), *(node("worker", w.cards) for w in self.workers.values())],
        }
        return yaml.safe_dump(config, sort_keys=False)

    def fixed(self) -> list[str]:
        """All that kind cannot change in a live cluster, worded for a preview.

        The pinned image is left out, so that a new gpuyard does not recreate anyone's cluster.
        """
        settings = self.settings
        return [
            f"name: {self.name}",
            f"host: {settings.host.address if settings.host else 'this machine'}",
            f"version: {settings.version}",
            f"nodeImage: {settings.node_image or 'pinned'}",
            f"API: {':'.join(map(str, self._networking().values()))}",
            f"cards of each worker: {[list(worker.cards) for worker in self.workers.values()]}",
        ]

    def nodes(self) -> dict[str, dict[str, Any]]:
        """What each node is given through the API, so that a change of these recreates nothing."""
        pools = {pool.name: pool for pool in self.stack.layout}
        closed = {"labels": NO_OPERANDS, "taints": [CONTROL_PLANE_TAINT]}
        nodes = {self.control_plane: _marks(pools[CONTROL_PLANE]) if CONTROL_PLANE in pools else closed}
        return nodes | {name: _marks(pools[worker.pool]) for name, worker in self.workers.items()}

    def kubeconfig(self, printed: str) -> str:
        """From what access.sh printed."""
        listening, _, text = printed.partition("\n")
        bound, _, port = listening.strip().rpartition(":")
        settings, admin, context = self.settings, yaml.safe_load(text), f"kind-{self.name}"
        own = settings.host.address if settings.host else LOOPBACK if bound == "0.0.0.0" else bound
        # The certificate has `localhost` in it, and none of the names by which others know the machine.
        where = {"server": f"https://{settings.api_address or own}:{port}", "tls-server-name": "localhost"}
        cluster, user = admin["clusters"][0]["cluster"] | where, admin["users"][0]["user"]
        return yaml.safe_dump(one_context(context, cluster, user))

    def _networking(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "apiServerAddress": settings.listen_address or ("SSH_ADDRESS" if settings.host else LOOPBACK),
            "apiServerPort": settings.api_port or (API_PORT if settings.host else 0),
        }


def _marks(pool: Pool) -> dict[str, Any]:
    return {
        "labels": {**pool.labels, **({} if pool.gpu else NO_OPERANDS)},
        "taints": [
            taint.model_dump(exclude_defaults=True) | {"effect": taint.effect} for taint in pool.taints
        ],
    }
