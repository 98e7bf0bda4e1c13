"""Add-ons from outside the package, which `gpuyard:addons` names as `module:Class`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from .base import matching

AddonName = Annotated[
    str, matching(r"\w+(\.\w+)*:\w+", "Name an add-on as `module:Class`, such as `my_addons:Tracking`.")
]


def load(name: str, folder: Path) -> Any:
    """The class, from an installed package or from `folder`. Raises `ValueError` with the cure."""
    module, _, attribute = name.partition(":")
    if str(folder := folder.absolute()) not in sys.path:
        sys.path.append(str(folder))
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:
        cure = "Put its module beside the stack file, or install it."
        raise ValueError(f"It cannot be imported ({type(error).__name__}: {error}). {cure}") from None
    if not (isinstance(found, type) and hasattr(found, "key") and hasattr(found, "settings_model")):
        raise ValueError("This is no add-on. Make it a subclass of `Addon`, with a `key`.")
    return found
