"""gpuyard's whole public API, as `_api.py` lists it. `Platform` joins one cluster to its add-ons."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from . import _moved  # noqa: F401

if TYPE_CHECKING:
    from ._api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Import on use, so that a configuration error is reported before any provider's SDK loads."""
    if name in ("__all__", "__version__") or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        return getattr(import_module(f"{__name__}._api"), name)
    raise AttributeError(name)
