"""gpuyard's own Kubernetes objects, as the generated charts take them in their values."""

import base64
from collections.abc import Mapping

import pulumi

from ...kube import Object

GATEWAY_NAMESPACE = "istio-system"
GATEWAY_SERVICE = "istio-ingressgateway"
GATEWAY_PODS = {"app": "istio-ingressgateway"}


def keyed(*objects: Object) -> dict[str, Object]:
    """A map and not a list: one secret in a list would hide all of the list from a preview."""
    return {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in objects}


def encoded(values: Mapping[str, pulumi.Input[str]]) -> dict[str, pulumi.Output[str]]:
    """A Secret's `data`. With `stringData`, an upgrade could never remove a key."""
    return {
        key: pulumi.Output.secret(value).apply(lambda text: base64.b64encode(text.encode()).decode())
        for key, value in values.items()
    }
