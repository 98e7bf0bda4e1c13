"""The one way that gpuyard makes a Helm release: pinned, named, mirrored and awaited."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi_kubernetes.helm.v3 import Release, RepositoryOptsArgs

from .charts import Location

Values = dict[str, Any]

# Images for ML take minutes to pull, and Helm's own five are not enough.
TIMEOUT_SECONDS = 900
MAX_HISTORY = 5
# Helm's validation parses the server's schemas for each object, and then checks nothing (helm/helm#12470).
# The provider reads the switch only at an install, so an older release is not upgraded for it.
_VALIDATION = "disableOpenapiValidation"


def merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> Values:
    """Merge as Helm does: maps key by key, and anything else whole."""
    merged = dict(base)
    for key, value in override.items():
        both_maps = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_maps else value
    return merged


def conceal(values: Mapping[str, Any]) -> Values:
    """Mark every leaf secret and keep the keys, so that a preview still shows which of them changed."""
    return {
        key: conceal(value) if isinstance(value, Mapping) else pulumi.Output.secret(value)
        for key, value in values.items()
    }


def helm_release(
    resource_name: str,
    location: Location,
    *,
    name: str,
    namespace: pulumi.Input[str],
    values: Mapping[str, Any],
    opts: pulumi.ResourceOptions,
    timeout: int = TIMEOUT_SECONDS,
    **release_args: Any,
) -> Release:
    return Release(
        resource_name,
        name=name,
        namespace=namespace,
        chart=location.chart,
        version=location.version or None,
        repository_opts=RepositoryOptsArgs(repo=location.repository) if location.repository else None,
        values=values,
        timeout=timeout,
        max_history=MAX_HISTORY,
        # Given no values at all, Helm would otherwise keep those of the last revision.
        reset_values=True,
        # Take over the name from a failed install that never reached Pulumi's state.
        replace=True,
        opts=opts.merge(pulumi.ResourceOptions(ignore_changes=[_VALIDATION])),
        **{"disable_openapi_validation": True, **release_args},
    )
