"""One module to a target, named as the stack names it. Each has its component as `TARGET`."""

from importlib import import_module

from ..cluster import Target


def target(name: str) -> type[Target]:
    """The target of this name. It alone is imported, so a stack pays for no other's SDK."""
    found: type[Target] = import_module(f"{__name__}.{name}").TARGET
    return found
