"""One module to an add-on. Each lists its components as `ADDONS`."""

from importlib import import_module
from pkgutil import iter_modules

from ..addon import Addon


def every() -> list[type[Addon]]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return [addon for module in modules for addon in module.ADDONS]
