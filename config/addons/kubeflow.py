"""`gpuyard:kubeflow`."""

from ..base import ChartSettings


class KubeflowSettings(ChartSettings):
    pass
