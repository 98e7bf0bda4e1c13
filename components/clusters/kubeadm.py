"""The `kubeadm` target: one control plane, containerd and flannel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pulumi
import yaml

from ...config import Stack
from ...config.demand import Demand
from ...config.pins import hosts as pins
from ...config.pins.charts import FLANNEL, Chart
from ...config.targets.kubeadm import KubeadmCluster
from ..addon import PART_OF
from ..artifacts import Artifact, ContainerImage, Download, Unlisted
from ..footprint import KUBEADM_PODS, SYSTEM, Footprint, Pods, lacks_nvidia_runtime
from ..helm.charts import ChartSource
from ..helm.releases import Values, conceal, helm_release, merge
from ..hosts import registries
from ..hosts.access import API_PORT
from ..hosts.context import ControlPlane, NodeSetup
from ..hosts.machine import JOINING_TAINT
from ..hosts.scripts import command, script
from .distribution import ADMISSION_PLUGINS, Distribution

if TYPE_CHECKING:
    from ..hosts.host import HostResources

API_VERSION = "kubeadm.k8s.io/v1beta4"
FLANNEL_NAMESPACE = "kube-flannel"
_CRI = 'plugins."io.containerd.grpc.v1.cri"'


def containerd_config(gpu: bool) -> str:
    """containerd's config.toml, in version 2 of the format, which containerd 2 reads too."""
    runtimes = {"runc": "", **({"nvidia": "/usr/bin/nvidia-container-runtime"} if gpu else {})}
    lines = [
        "version = 2",
        f"[{_CRI}]",
        f'sandbox_image = "{pins.PAUSE_IMAGE}"',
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
    """kubeadm's config for the server. The host fills in the words between @ signs."""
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
        # flannel alone accepts NetworkPolicies and enforces none.
        "netpol": {
            "enabled": True,
            # By default it logs each connection, and serves metrics on all of the host's addresses.
            "args": ["--hostname-override=$(MY_NODE_NAME)", "--metrics-bind-address=127.0.0.1:9080"],
        },
    }


class Kubeadm(Distribution):
    kubeconfig_file = "/etc/kubernetes/admin.conf"

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        # The API server, etcd, the controller manager and the scheduler.
        static = Pods("control-plane", Demand(4, 650, 100), "servers", SYSTEM)
        flannel = Pods("flannel", Demand(1, 100, 50), "every node", FLANNEL_NAMESPACE)
        return Footprint([SYSTEM], [static, flannel, *KUBEADM_PODS], node_refusal=lacks_nvidia_runtime)

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        yield FLANNEL.at(stack.cluster_as(KubeadmCluster).flannel.version)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        minor, release = stack.cluster.version, stack.cluster_as(KubeadmCluster).exact_release
        yield Download(f"{pins.KUBERNETES_URL}/v{minor}/deb", "cluster.downloads.kubernetes")
        yield Download(pins.CONTAINERD_URL, "cluster.downloads.containerd")
        own = (f"kube-{name}:{release}" for name in ("apiserver", "controller-manager", "scheduler", "proxy"))
        names = {
            pins.PAUSE_IMAGE,
            *(f"registry.k8s.io/{name}" for name in (*own, *pins.KUBEADM_IMAGES[minor])),
        }
        yield from map(ContainerImage, sorted(names))
        yield Unlisted(
            "A patch release of kubeadm may name another etcd or CoreDNS: compare with its own "
            f"`kubeadm config images list --kubernetes-version {release}`."
        )

    @cached_property
    def settings(self) -> KubeadmCluster:
        return self.context.stack.cluster_as(KubeadmCluster)

    def node_setup(self, *, server: bool, gpu: bool) -> NodeSetup:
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
        return NodeSetup(
            scripts="kubeadm",
            join=self._join,
            needs_token=not server,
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
                "CONTAINERD_SERIES": pins.CONTAINERD_SERIES,
            },
            for_prepare=(*containerd, *confidential),
        )

    def _join(self, control: ControlPlane | None, token: pulumi.Output[str]) -> pulumi.Input[dict[str, str]]:
        words = registries.secret_words(self.settings)
        if control is None:
            return {"JOIN": "", "SECRET_WORDS": "\n".join(words)}
        authority = control.access.apply(lambda access: access.authority)
        return pulumi.Output.all(
            server=control.lead_facts["NODE_IP"], token=token, authority=authority
        ).apply(
            lambda known: {
                "JOIN": yaml.safe_dump(discovery(**known)),
                "SECRET_WORDS": "\n".join([known["token"].partition(".")[2], *words]),
            }
        )

    def pod_network(
        self, server: HostResources, provider: pulumi.ProviderResource, charts: ChartSource
    ) -> list[pulumi.Resource]:
        from pulumi_kubernetes.core.v1 import Namespace

        def opts(first: pulumi.Resource) -> pulumi.ResourceOptions:
            return self.context.opts(first, in_cluster=True).merge(pulumi.ResourceOptions(provider=provider))

        stack, name, extra = self.context.stack, f"{self.context.name}-flannel", self.settings.flannel.values
        labels = PART_OF | {"pod-security.kubernetes.io/enforce": "privileged"}
        metadata: Any = {"name": FLANNEL_NAMESPACE, "labels": labels}
        values = flannel_values(self.settings.pod_cidr, self.context.wireguard, server.facts["NODE_IP"])
        release = helm_release(
            name,
            charts.locate(next(self.charts(stack))),
            name="flannel",
            namespace=FLANNEL_NAMESPACE,
            values=merge(values, conceal(extra) if "cluster" in stack.secret_sections else extra),
            opts=opts(Namespace(name, metadata=metadata, opts=opts(server.enrolment))),
        )
        return [self._server_ready(server, release)]

    def _server_ready(self, server: HostResources, flannel: pulumi.Resource) -> pulumi.Resource:
        """The wait for the server's node. It runs on the host, where the journal can say what is wrong."""
        from ..hosts.remote import run, secret_stdin

        seconds = self.settings.join_timeout_seconds
        values = {"HOST": server.machine.id, "JOIN_TIMEOUT": seconds, "DEADLINE": seconds + 60}
        return run(
            f"{server.name}-ready",
            server.machine,
            self.context.opts(server.install, flannel),
            create=command("ready", script("common", "change", "kubeadm_ready"), values),
            stdin=secret_stdin(
                server.facts, {"SECRET_WORDS": "\n".join(registries.secret_words(self.settings))}
            ),
        )


TARGET = Kubeadm
