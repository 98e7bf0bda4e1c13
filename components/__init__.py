"""Pulumi components: `Platform` joins one cluster to its add-ons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _moved  # noqa: F401

if TYPE_CHECKING:
    from .addon import Addon
    from .cluster import Cluster, Target
    from .platform import Platform

__all__ = ["Addon", "Cluster", "Platform", "Target"]

_HOMES = {"Addon": "addon", "Cluster": "cluster", "Platform": "platform", "Target": "cluster"}


def __getattr__(name: str) -> Any:
    """Import on use, so that a configuration error is reported before any provider's SDK loads."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
