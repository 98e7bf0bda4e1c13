"""`gpuyard:monitoring`."""

from ..base import ChartSettings


class MonitoringSettings(ChartSettings):
    pass
