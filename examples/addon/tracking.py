"""An add-on with settings of its own. Copy it beside a stack file that has:

gpuyard:addons: ["tracking:Tracking"]
gpuyard:tracking: {enabled: true, retentionDays: 90}
"""

from collections.abc import Iterator

import pulumi

from gpuyard.components import (
    NAMESPACE,
    Addon,
    Chart,
    ChartSettings,
    Check,
    Context,
    Deployed,
    Failure,
    Footprint,
    Hazard,
    Hazards,
    Kind,
    Stack,
)


class TrackingSettings(ChartSettings):
    enabled: bool = False
    retention_days: int = 30


def shorter_retention(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    if Tracking.settings_in(new).retention_days < Tracking.settings_in(old).retention_days:
        yield Hazard(Kind.DATA, "Deletes the oldest tracked runs.")


class Tracking(Addon):
    key = "tracking"
    settings_model = TrackingSettings
    chart = Chart("tracking", "https://charts.example.com", "1.0.0")
    after = ("storage",)
    hazards = Hazards(stateless=(NAMESPACE,), settings=shorter_retention)

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(namespaces=["tracking"])

    @classmethod
    def checks(cls, deployed: Deployed) -> Iterator[Check]:
        def serves() -> str:
            if not deployed.kube.get("/api/v1/namespaces/tracking/services/tracking"):
                raise Failure("Its Service is gone. Run `pulumi up --refresh`.")
            return "its Service is there"

        yield Check("tracking", serves)

    def build(self) -> list[pulumi.Resource | None]:
        values = {"retentionDays": self.settings.retention_days}
        return [self.release(namespace="tracking", values=values, after=[self.namespace("tracking")])]
