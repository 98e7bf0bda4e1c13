"""One module to a target, named as the stack names it. Each has its `ClusterSettings` as `SETTINGS`."""

from importlib import import_module
from pkgutil import iter_modules

from ..cluster_settings import ClusterSettings

NAMES = tuple(sorted(module.name for module in iter_modules(__path__)))


def settings_model(target: str) -> type[ClusterSettings]:
    model: type[ClusterSettings] = import_module(f"{__name__}.{target}").SETTINGS
    return model
