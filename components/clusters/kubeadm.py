"""The `kubeadm` target: one control plane, containerd and flannel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pulumi
import yaml

from ...config import Stack
from ...config.pins import charts
from ...config.pins.hosts import CONTAINERD_MAJOR, PAUSE_IMAGE
from ...config.targets.kubeadm import KubeadmCluster
from ..addon import PART_OF
from ..helm.releases import Values, conceal, helm_release, merge
from ..hosts import registries
from ..hosts.access import API_PORT
from ..hosts.distribution import ADMISSION_PLUGINS, Distribution, Recipe
from ..hosts.machine import JOINING_TAINT, Machine
from ..hosts.scripts import command, script

if TYPE_CHECKING:
    from ..hosts.fleet import Fleet

API_VERSION = "kubeadm.k8s.io/v1beta4"
FLANNEL_NAMESPACE = "kube-flannel"
_CRI = 'plugins."io.containerd.grpc.v1.cri"'


def containerd_config(gpu: bool) -> str:
    """In version 2 of the format, which containerd 2 reads too."""
    runtimes = {"runc": "", **({"nvidia": "/usr/bin/nvidia-container-runtime"} if gpu else {})}
    lines = [
        "version = 2",
        f"[{_CRI}]",
        f'sandbox_image = "{PAUSE_IMAGE}"',
        f"[{_CRI}.registry]",
        'config_path = "/etc/containerd/gpuyard.d"',
        f"[{_CRI}.containerd]",
        f'default_runtime_name = "{"nvidia" if gpu else "runc"}"',
    ]
    for name, binary in runtimes.items():
        table = f"{_CRI}.containerd.runtimes.{name}"
        lines += [f"[{table}]", 'runtime_type = "io.containerd.runc.v2"']
        lines += [f"[{table}.options]", f'BinaryName = "{binary}"', "SystemdCgroup = true"]
    return "\n".join(lines)


def _registration() -> dict[str, Any]:
    return {
        "name": "@NODE_NAME@",
        "criSocket": "unix:///run/containerd/containerd.sock",
        "kubeletExtraArgs": [{"name": "node-ip", "value": "@NODE_IP@"}],
        # In place of kubeadm's own taint: a server runs pods, as it does in k3s.
        "taints": [{"key": JOINING_TAINT, "effect": "NoSchedule"}],
    }


def server_config(settings: KubeadmCluster) -> list[dict[str, Any]]:
    """The host fills in the words between @ signs."""
    init = {
        "kind": "InitConfiguration",
        # kubeadm insists on making one. Nothing uses it.
        "bootstrapTokens": [{"ttl": "1s"}],
        "localAPIEndpoint": {"advertiseAddress": "@NODE_IP@"},
        "nodeRegistration": _registration(),
    }
    cluster = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": settings.exact_release,
        "controlPlaneEndpoint": f"@NODE_IP@:{API_PORT}",
        "networking": {"podSubnet": settings.pod_cidr, "serviceSubnet": settings.service_cidr},
        "apiServer": {
            "certSANs": ["@ADDRESS@", *filter(None, [settings.api_address])],
            "extraArgs": [{"name": "enable-admission-plugins", "value": ADMISSION_PLUGINS}],
        },
    }
    return [{"apiVersion": API_VERSION, **document} for document in (init, cluster)]


def worker_config() -> list[dict[str, Any]]:
    return [{"apiVersion": API_VERSION, "kind": "JoinConfiguration", "nodeRegistration": _registration()}]


def discovery(server: str, token: str, authority: str) -> dict[str, Any]:
    """The rest of a worker's JoinConfiguration."""
    found = {"apiServerEndpoint": f"{server}:{API_PORT}", "token": token, "caCertHashes": [authority]}
    return {"discovery": {"bootstrapToken": found}}


def flannel_values(pod_cidr: str, wireguard: bool, server: pulumi.Input[str]) -> Values:
    # The server takes the interface that has its address, and every other node the one that leads there.
    interfaces = [pulumi.Output.concat(f"--{flag}=", server) for flag in ("iface", "iface-can-reach")]
    return {
        "podCidr": pod_cidr,
        "flannel": {
            "backend": "wireguard" if wireguard else "vxlan",
            "args": ["--ip-masq", "--kube-subnet-mgr", *interfaces],
        },
    }


class Kubeadm(Distribution):
    key = "kubeadm"
    kubeconfig_file = "/etc/kubernetes/admin.conf"
    mints_tokens = True

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[charts.Chart]:
        yield charts.FLANNEL.at(stack.cluster_as(KubeadmCluster).flannel.version)

    @cached_property
    def settings(self) -> KubeadmCluster:
        return self.stack.cluster_as(KubeadmCluster)

    def recipe(self, *, server: bool, gpu: bool, wireguard: bool) -> Recipe:
        settings = self.settings
        containerd = {
            "CONTAINERD_CONFIG": containerd_config(gpu),
            "AUTHORITIES": registries.authorities(settings.registries),
            "REGISTRY_HOSTS": registries.containerd_hosts(settings.registries),
        }
        confidential = {
            "REGISTRY_LOGINS": registries.containerd_logins(settings.registries),
            "PROXY_ENV": registries.proxy_environment(settings),
        }
        return Recipe(
            running={
                **containerd,
                "CONFIG": yaml.safe_dump_all(server_config(settings) if server else worker_config()),
                # A kubelet renews its own.
                "RENEWAL": settings.renew_certificates if server else 0,
            },
            confidential=confidential,
            sources={
                "KUBERNETES_URL": settings.downloads.kubernetes,
                "CONTAINERD_URL": settings.downloads.containerd,
                "CONTAINERD_MAJOR": CONTAINERD_MAJOR,
            },
            for_prepare=(*containerd, *confidential),
        )

    def joining(
        self, fleet: Fleet, machine: Machine, token: pulumi.Output[str] | None
    ) -> pulumi.Output[dict[str, str]]:
        words = registries.secret_words(self.settings)
        if token is None:
            return pulumi.Output.from_input({"JOIN": "", "SECRET_WORDS": "\n".join(words)})
        authority = fleet.access.apply(lambda access: access.authority)
        return pulumi.Output.all(server=_server_ip(fleet), token=token, authority=authority).apply(
            lambda known: {
                "JOIN": yaml.safe_dump(discovery(**known)),
                "SECRET_WORDS": "\n".join([known["token"].partition(".")[2], *words]),
            }
        )

    def pod_network(self, fleet: Fleet, after: pulumi.Resource) -> list[pulumi.Resource]:
        from pulumi_kubernetes.core.v1 import Namespace

        def opts(first: pulumi.Resource) -> pulumi.ResourceOptions:
            return fleet.opts(first, in_cluster=True).merge(pulumi.ResourceOptions(provider=fleet.provider))

        name, extra = f"{self.prefix}-flannel", self.settings.flannel.values
        labels = PART_OF | {"pod-security.kubernetes.io/enforce": "privileged"}
        metadata: Any = {"name": FLANNEL_NAMESPACE, "labels": labels}
        values = flannel_values(self.settings.pod_cidr, fleet.wireguard, _server_ip(fleet))
        release = helm_release(
            name,
            self.chart_source.locate(next(self.charts(self.stack))),
            name="flannel",
            namespace=FLANNEL_NAMESPACE,
            values=merge(values, conceal(extra) if "cluster" in self.stack.secret_sections else extra),
            opts=opts(Namespace(name, metadata=metadata, opts=opts(after))),
        )
        return [self._server_ready(fleet, release)]

    def _server_ready(self, fleet: Fleet, flannel: pulumi.Resource) -> pulumi.Resource:
        """Waited for on the host, where the journal can say why not."""
        from ..hosts.remote import hidden, run

        (server,), seconds = fleet.servers, self.settings.join_timeout_seconds
        values = {"HOST": server.machine.id, "JOIN_TIMEOUT": seconds, "DEADLINE": seconds + 60}
        return run(
            f"{server.name}-ready",
            server.machine,
            fleet.opts(server.install, flannel),
            create=command("ready", script("common", "change", "kubeadm_ready"), values),
            stdin=hidden(server.facts, {"SECRET_WORDS": "\n".join(registries.secret_words(self.settings))}),
        )


def _server_ip(fleet: Fleet) -> pulumi.Output[str]:
    return fleet.servers[0].facts.apply(lambda facts: facts["NODE_IP"])


TARGET = Kubeadm
