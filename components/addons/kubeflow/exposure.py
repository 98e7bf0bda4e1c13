"""Kubeflow at a hostname: through a load balancer of its own, or an ingress controller. HTTPS only."""

from collections.abc import Iterator
from typing import Any

import pulumi

from ....config.addons.kubeflow import ExposeSettings
from ...addon import PART_OF
from ...kube import Object, manifest
from .objects import GATEWAY_NAMESPACE, GATEWAY_PODS, GATEWAY_SERVICE

NAME = "kubeflow"
# Where the gateway's pods listen.
HTTP_PORT, HTTPS_PORT = 8080, 8443
SOLVER_PORT = 8089
ADDRESS_SECONDS = 300


def _tls_secret(expose: ExposeSettings) -> str:
    return expose.tls_secret or f"{NAME}-tls"


def servers(expose: ExposeSettings | None) -> list[Object]:
    """The plain one serves port-forwards and ingress controllers. No load balancer leads to it."""
    plain = {"hosts": ["*"], "port": {"name": "http", "number": 80, "protocol": "HTTP"}}
    if expose is None or expose.ingress_class:
        return [plain]
    # A server that named its host would split the routes, all of which upstream declares for `*`.
    port = {"name": "https", "number": 443, "protocol": "HTTPS"}
    tls = {"mode": "SIMPLE", "credentialName": _tls_secret(expose)}
    return [plain, {"hosts": ["*"], "port": port, "tls": tls}]


def objects(expose: ExposeSettings | None) -> Iterator[Object]:
    if expose is None:
        return
    yield _opening(f"{NAME}-exposed", GATEWAY_PODS, HTTP_PORT if expose.ingress_class else HTTPS_PORT)
    if expose.issuer:
        # For an HTTP-01 challenge, cert-manager starts a pod in the Certificate's namespace.
        yield _opening(f"{NAME}-acme", {"acme.cert-manager.io/http01-solver": "true"}, SOLVER_PORT)
    if expose.tls_secret:
        return
    issuer = {"kind": "ClusterIssuer", "name": expose.issuer}
    if expose.issuer is None:
        issuer = {"kind": "Issuer", "name": NAME}
        yield manifest("cert-manager.io/v1", "Issuer", NAME, GATEWAY_NAMESPACE, spec={"selfSigned": {}})
    certificate = {"secretName": _tls_secret(expose), "dnsNames": [expose.hostname], "issuerRef": issuer}
    yield manifest("cert-manager.io/v1", "Certificate", NAME, GATEWAY_NAMESPACE, spec=certificate)


def _opening(name: str, pods: dict[str, str], port: int) -> Object:
    """Upstream's policies admit nothing to the gateway's namespace from outside."""
    rule = {"ports": [{"port": port, "protocol": "TCP"}]}
    spec = {"podSelector": {"matchLabels": pods}, "policyTypes": ["Ingress"], "ingress": [rule]}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", name, GATEWAY_NAMESPACE, spec=spec)


def _metadata(annotations: dict[str, str]) -> Any:
    return {"name": NAME, "namespace": GATEWAY_NAMESPACE, "labels": PART_OF, "annotations": annotations}


def load_balancer(
    name: str, expose: ExposeSettings, opts: pulumi.ResourceOptions, *, wait: bool
) -> pulumi.Output[str | None]:
    """Make the Service, and return its address."""
    from pulumi_kubernetes.core.v1 import Service

    waiting = (
        {"pulumi.com/timeoutSeconds": str(ADDRESS_SECONDS)} if wait else {"pulumi.com/skipAwait": "true"}
    )
    spec: Any = {
        "type": "LoadBalancer",
        "selector": GATEWAY_PODS,
        "ports": [{"name": "https", "port": 443, "target_port": HTTPS_PORT}],
        "load_balancer_source_ranges": [str(network) for network in expose.allow_from] or None,
    }
    service = Service(name, metadata=_metadata(waiting | expose.annotations), spec=spec, opts=opts)
    return service.status.apply(_address)


def _address(status: Any) -> str | None:
    addresses = (status and status.load_balancer and status.load_balancer.ingress) or []
    return next((address.hostname or address.ip for address in addresses), None)


def ingress(name: str, expose: ExposeSettings, opts: pulumi.ResourceOptions) -> None:
    from pulumi_kubernetes.networking.v1 import Ingress

    annotations = {
        # Not every controller reports an address.
        "pulumi.com/skipAwait": "true",
        # Traefik, which k3s bundles, would serve the login over plain HTTP as well.
        "traefik.ingress.kubernetes.io/router.entrypoints": "websecure",
    }
    backend = {"service": {"name": GATEWAY_SERVICE, "port": {"number": 80}}}
    paths = [{"path": "/", "path_type": "Prefix", "backend": backend}]
    spec: Any = {
        "ingress_class_name": expose.ingress_class,
        "tls": [{"hosts": [expose.hostname], "secret_name": _tls_secret(expose)}],
        "rules": [{"host": expose.hostname, "http": {"paths": paths}}],
    }
    Ingress(name, metadata=_metadata(annotations | expose.annotations), spec=spec, opts=opts)
