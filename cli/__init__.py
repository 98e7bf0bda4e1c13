"""The `gpuyard` command: a thin companion to `pulumi`."""

from ..components import _moved  # noqa: F401
