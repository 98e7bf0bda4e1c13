"""`gpuyard:monitoring`: Prometheus, Grafana and Alertmanager, with GPU metrics and alerts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, SecretStr

from ..base import SECRET_PLACEHOLDER, ChartSettings, Int, Model, Number, Secret, valid_url
from ..pools import Pool
from ..problems import Problem

if TYPE_CHECKING:
    from ..stack import Stack

_ADDRESS = r"https?://([^\s/@]+@)?([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d+)?([/?]\S*)?"


def _address(secret: SecretStr) -> SecretStr:
    """A pasted address often ends in a newline."""
    text = secret.get_secret_value().strip()
    if text != SECRET_PLACEHOLDER and not re.fullmatch(_ADDRESS, text):
        raise ValueError("Give the whole address, starting with https://, and with no spaces.")
    return SecretStr(valid_url(text))


SecretAddress = Annotated[Secret, AfterValidator(_address)]


class AlertSettings(Model):
    idle_minutes: Annotated[Int, Field(ge=15, le=10080)] = 120
    """How long a GPU may be idle before an alert says so."""
    idle_percent: Annotated[Number, Field(ge=1, le=100)] = 5
    """A GPU is idle while its use stays below this percentage."""
    slack: SecretAddress | None = None
    """The address of a Slack incoming webhook that gets the alerts. Set it with `--secret`."""
    webhook: SecretAddress | None = None
    """An address that gets the alerts in Alertmanager's own JSON. Set it with `--secret`."""


class ExporterSettings(ChartSettings):
    enabled: bool | None = None
    """Whether to install dcgm-exporter. Unless given, only beside the device plugin."""


class MonitoringSettings(ChartSettings):
    enabled: bool = False
    """Whether to install kube-prometheus-stack, with a GPU dashboard and alerts."""
    retention_days: Annotated[Int, Field(ge=1, le=3650)] = 15
    """How long metrics are kept. The oldest go sooner if the volume fills."""
    storage_gib: Annotated[Int, Field(ge=0, le=16384)] = 20
    """The size that Prometheus's volume is made with. With 0, monitoring uses no volumes."""
    alerts: AlertSettings = Field(default_factory=lambda: AlertSettings())
    exporter: ExporterSettings = Field(default_factory=lambda: ExporterSettings())
    """NVIDIA's dcgm-exporter."""

    def installs_exporter(self, stack: Stack) -> bool:
        """GPU Operator brings its own, and with `none` the cluster may have one."""
        chosen = self.exporter.enabled
        wanted = stack.gpu.stack == "device-plugin" if chosen is None else chosen
        return self.enabled and wanted and any(map(has_dcgm, stack.layout))

    def problems(self, stack: Stack) -> Iterator[Problem]:
        if not self.enabled:
            return
        if self.exporter.enabled and stack.gpu.stack == "operator":
            cure = "GPU Operator runs its own exporter, and two cannot share a GPU. Remove this key."
            yield Problem(("monitoring", "exporter", "enabled"), cure, uses=("gpu",))
        if 0 < self.storage_gib < 5:
            cure = "Prometheus needs at least 5 GiB. Raise it, or write 0 to use no volume."
            yield Problem(("monitoring", "storageGiB"), cure)

    def warnings(self, stack: Stack) -> Iterator[str]:
        if not self.enabled:
            if self.model_fields_set and "enabled" not in self.model_fields_set:
                yield "gpuyard:monitoring has settings but is off. Add `enabled: true` to install it."
            return
        if jetsons := [pool.name for pool in stack.gpu_pools if not has_dcgm(pool)]:
            yield f"DCGM does not run on Jetson, so Grafana shows no GPU use for: {', '.join(jetsons)}."
        if (self.exporter.version or self.exporter.values) and stack.gpu.stack == "operator":
            yield (
                "gpuyard:monitoring.exporter has no effect with GPU Operator. "
                "Use gpuyard:gpu.values.dcgmExporter."
            )


def has_dcgm(pool: Pool) -> bool:
    return pool.gpu is not None and not pool.gpu.is_jetson
