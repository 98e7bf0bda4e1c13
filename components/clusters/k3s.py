"""The `k3s` target. Every server has embedded etcd, so one can grow to three and always has snapshots."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

import pulumi
import yaml

from ...config import Stack
from ...config.demand import Demand
from ...config.pins.hosts import K3S_IMAGES, K3S_URL
from ...config.targets.k3s import K3sCluster
from ..artifacts import Artifact, ContainerImage, Download, Unlisted
from ..cluster import K3S_CNI, Bundled, Cluster
from ..footprint import (
    LOCAL_PATH,
    SYSTEM,
    Footprint,
    Pods,
    lacks_nvidia_runtime,
    runtime_class,
    storage_class,
)
from ..generated import GeneratedSecret
from ..helm.charts import ChartSource
from ..hosts import registries
from ..hosts.access import api_url
from ..hosts.context import ControlPlane, NodeSetup
from ..hosts.machine import JOINING_TAINT
from .distribution import ADMISSION_PLUGINS, Distribution

# KillMode and Delegate keep containers running while k3s restarts.
SERVICE = """\
[Unit]
Description=k3s {command}, installed by gpuyard
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/rancher/k3s/containerd.env
ExecStart=/usr/local/bin/k3s {command}
Restart=always
RestartSec=5
TimeoutStartSec=infinity
KillMode=process
Delegate=yes
LimitNOFILE=1048576
LimitNPROC=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target"""


def node_config(stack: Stack, *, server: bool, gpu: bool, wireguard: bool) -> dict[str, Any]:
    """k3s's config.yaml. The host fills in the words between @ signs."""
    config: dict[str, Any] = {
        "node-name": "@NODE_NAME@",
        "node-ip": "@NODE_IP@",
        "flannel-iface": "@NODE_INTERFACE@",
        "node-taint": [f"{JOINING_TAINT}:NoSchedule"],
    }
    if gpu:
        config["default-runtime"] = "nvidia"
    if not registries.falls_back(stack.cluster_as(K3sCluster).registries):
        config["disable-default-registry-endpoint"] = True
    if wireguard:
        config["node-external-ip"] = "@PUBLIC_IP@"
    return config | (_server_config(stack, wireguard) if server else {})


def _disabled(stack: Stack) -> list[str]:
    """The packaged components that the stack does without."""
    settings, bundled = stack.cluster_as(K3sCluster), K3s.bundled(stack)
    packaged = {
        "traefik": "traefik" in settings.packaged,
        "servicelb": "servicelb" in settings.packaged,
        "metrics-server": bundled.metrics_server,
        "local-storage": bundled.storage_class,
    }
    return [name for name, wanted in packaged.items() if not wanted]


def _server_config(stack: Stack, wireguard: bool) -> dict[str, Any]:
    settings = stack.cluster_as(K3sCluster)
    network = {"flannel-backend": "wireguard-native", "flannel-external-ip": True}
    return {
        "cluster-cidr": settings.pod_cidr,
        "service-cidr": settings.service_cidr,
        "tls-san": ["@ADDRESS@", *filter(None, [settings.api_address])],
        "secrets-encryption": True,
        "kube-apiserver-arg": [f"enable-admission-plugins={ADMISSION_PLUGINS}"],
        "disable": _disabled(stack),
        **(network if wireguard else {"advertise-address": "@NODE_IP@"}),
    }


def join_config(
    tokens: dict[str, str], *, server: bool, lead: str | None = None, prefix: str = ""
) -> dict[str, Any]:
    """The settings with which a node joins. A worker never sees the server token, which is the admin's."""
    config: dict[str, Any] = {"agent-token": tokens["node"]} if server else {}
    if lead is None:
        return config | {"cluster-init": True, "token": tokens["server"]}
    user = "server" if server else "node"
    return config | {"server": api_url(lead), "token": f"{prefix}::{user}:{tokens[user]}"}


class K3s(Distribution):
    kubeconfig_file = "/etc/rancher/k3s/k3s.yaml"
    cni = K3S_CNI
    kubelets_verifiable = True

    @classmethod
    def bundled(cls, stack: Stack) -> Bundled:
        """k3s's own add-ons, which make way when the stack asks for gpuyard's, or for none."""
        return Bundled(
            metrics_server=stack.metrics_server.enabled is None,
            storage_class="local-path" if stack.storage.enabled is None else None,
        )

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        bundled = cls.bundled(stack)
        packaged = {
            "coredns": Demand(1, 100, 70),
            "metrics-server": bundled.metrics_server and Demand(1, 100, 70),
            "local-path-provisioner": bundled.storage_class and Demand(1),
            "traefik": "traefik" in stack.cluster_as(K3sCluster).packaged and Demand(1),
        }
        return Footprint(
            namespaces=[SYSTEM],
            pods=[
                Pods(name, each, None, SYSTEM) for name, each in packaged.items() if isinstance(each, Demand)
            ],
            provisioners=[LOCAL_PATH] if bundled.storage_class else [],
            objects=[
                runtime_class("nvidia"),
                *([storage_class(bundled.storage_class, LOCAL_PATH)] if bundled.storage_class else []),
            ],
            node_refusal=lacks_nvidia_runtime,
        )

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        release, files = stack.cluster_as(K3sCluster).exact_release, ["k3s-images.txt"]
        for arch, program in (("amd64", "k3s"), ("arm64", "k3s-arm64")):
            if any(pool.arch in (arch, None) for pool in stack.layout):
                files += [program, f"sha256sum-{arch}.txt"]
        for file in files:
            yield Download(f"{K3S_URL}/{quote(release)}/{file}", "cluster.downloads.k3s", f"{release}/{file}")
        if release not in K3S_IMAGES:
            yield Unlisted(f"k3s's own images are listed in {K3S_URL}/{quote(release)}/k3s-images.txt.")
        for component, images in K3S_IMAGES.get(release, {}).items():
            if component not in _disabled(stack):
                yield from (ContainerImage(f"docker.io/rancher/{image}") for image in images)

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        self.settings, opts = stack.cluster_as(K3sCluster), pulumi.ResourceOptions(parent=self)
        self._tokens = pulumi.Output.all(
            server=GeneratedSecret(f"{name}-server-token", opts).value,
            node=GeneratedSecret(f"{name}-agent-token", opts).value,
        )
        return super().build(name, stack, charts)

    def fixed(self) -> dict[str, str]:
        return {"packaged": f"{'with' if 'servicelb' in self.settings.packaged else 'no'} servicelb"}

    def node_setup(self, *, server: bool, gpu: bool) -> NodeSetup:
        settings, context = self.settings, self.context
        config = node_config(context.stack, server=server, gpu=gpu, wireguard=context.wireguard)
        return NodeSetup(
            scripts="k3s",
            fetch="k3s_fetch",
            join=partial(self._join, server),
            running={
                "CONFIG": yaml.safe_dump(config),
                "UNIT": "k3s" if server else "k3s-agent",
                "SERVICE": SERVICE.format(command="server" if server else "agent"),
                "AUTHORITIES": registries.authorities(settings.registries),
                "RENEWAL": settings.renew_certificates,
            },
            confidential={
                "REGISTRIES": registries.k3s_registries(settings.registries),
                "PROXY_ENV": registries.proxy_environment(settings, "CONTAINERD_"),
            },
            sources={
                "K3S_URL": settings.downloads.k3s,
                "SHA256_AMD64": settings.downloads.k3s_sha256.amd64,
                "SHA256_ARM64": settings.downloads.k3s_sha256.arm64,
            },
        )

    def _join(self, server: bool, control: ControlPlane | None, _: object) -> pulumi.Output[dict[str, str]]:
        # Servers always share a private network; a worker behind WireGuard need not.
        fact = "PUBLIC_IP" if self.context.wireguard and not server else "NODE_IP"
        through = control and {
            "lead": control.lead_facts.apply(lambda facts: facts[fact]),
            "prefix": control.access.apply(lambda access: access.k3s_prefix),
        }

        def values(known: dict[str, Any]) -> dict[str, str]:
            tokens = known.pop("tokens")
            held = [tokens["node"], *([tokens["server"]] if server else [])]
            return {
                "JOIN": yaml.safe_dump(join_config(tokens, server=server, **known)),
                "SERVER_TOKEN": tokens["server"] if server else "",
                "SECRET_WORDS": "\n".join([*held, *registries.secret_words(self.settings)]),
            }

        return pulumi.Output.all(tokens=self._tokens, **(through or {})).apply(values)


TARGET = K3s
