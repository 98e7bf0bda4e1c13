"""The small add-ons: the dashboard, and what some targets lack."""

from ..base import ChartSettings


class DashboardSettings(ChartSettings):
    enabled: bool = False
    """Whether to install Headlamp."""


class BundledSettings(ChartSettings):
    enabled: bool | None = None
    """Unless given, it is installed where the cluster has none."""
