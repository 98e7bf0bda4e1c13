"""`gpuyard:charts`."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, model_validator

from ..aws.values import Policies
from ..base import ChartSettings, Int, Model, Name, Namespace, matching
from ..pins.charts import Chart
from ..problems import Problem, did_you_mean

if TYPE_CHECKING:
    from ..stack import Stack

MAX_CHARTS = 100
# The keys and sections of the add-ons that a chart can wait for.
ADDONS = (
    *("cert-manager", "certManager", "dashboard", "gpu", "kubeflow", "kuberay", "metrics-server"),
    *("metricsServer", "monitoring", "ray", "storage", "teams", "tenants", "volumes"),
)

_NO_LOGIN = matching(
    r"(?s)(?!\w+://[^/]*@)[^?]*",
    "Keep credentials out of the address. For a registry, run `helm registry login` first.",
)
_CHART = r"[A-Za-z0-9][\w.-]*"


class ChartRole(Model):
    service_account: Namespace
    """The name of the service account that the chart's pods run as."""
    policies: Annotated[Policies, Field(min_length=1)]
    """The IAM policies of the role."""


class UserChart(ChartSettings):
    chart: Annotated[
        str,
        _NO_LOGIN,
        matching(
            rf"{_CHART}|oci://\S+/{_CHART}/?|(\.\.?|~)?/.+",
            "Give its name in `repository`, an oci:// address with no tag, or a folder such as ./charts/app.",
        ),
        AfterValidator(lambda chart: chart.rstrip("/")),
    ]
    """Its name in `repository`, its oci:// address, or a folder of the project that starts with `./`."""
    repository: (
        Annotated[
            str,
            _NO_LOGIN,
            matching(r"(oci|https?)://\S+", "Give an https:// or oci:// address, and not a name for one."),
            AfterValidator(lambda address: address.removesuffix("/index.yaml").rstrip("/")),
        ]
        | None
    ) = None
    """The chart repository or registry."""
    namespace: Namespace
    """It is made if the stack has no such namespace yet, and stays when the chart is removed."""
    after: tuple[str, ...] = ()
    """The add-ons and other charts that it waits for."""
    role: ChartRole | None = None
    """An IAM role for its pods, on EKS."""
    wait: bool = True
    """Whether `up` waits for its pods to be ready."""
    timeout_seconds: Annotated[Int, Field(ge=10, le=7200)] = 900
    """How long `up` waits."""

    @model_validator(mode="after")
    def _one_source(self) -> UserChart:
        if ("/" in self.chart) == bool(self.repository):
            raise ValueError("Give `repository` with a chart's name, and none with an address or a folder.")
        if not (self.version or self.is_folder):
            raise ValueError(
                'Pin the chart with `version`, such as "1.8.0", so that every `up` gets the same.'
            )
        return self

    @property
    def is_folder(self) -> bool:
        return "/" in self.chart and "://" not in self.chart

    @property
    def pinned(self) -> Chart:
        parent, _, name = self.chart.rpartition("/")
        return Chart(name, self.repository or parent, self.version or "")

    def problems(self, stack: Stack) -> Iterator[Problem]:
        name = next(name for name, chart in stack.charts.items() if chart is self)
        addons = [*ADDONS, *(kind.key for kind in stack.outside_addons)]
        if name in addons:
            yield Problem(
                ("charts", name), "An add-on has this name. Use that add-on, or choose another name."
            )
        for index, earlier in enumerate(self.after):
            if earlier not in (known := [*addons, *stack.charts]):
                cure = f"No add-on or chart has this name. {did_you_mean(earlier, known)}"
                yield Problem(("charts", name, "after", index), cure)
        if cycle := _cycle(stack.charts, name):
            cure = f"These wait for each other: {' after '.join(cycle)}. Take one out of `after`."
            yield Problem(("charts", name, "after"), cure)
        if self.role and not (stack.cluster.has_pod_roles or stack.cluster.simulated):
            yield Problem(
                ("charts", name, "role"), "Only on EKS can pods have a role. Remove it.", ("cluster",)
            )
        yield from self._clashes(name, stack)

    def _clashes(self, name: str, stack: Stack) -> Iterator[Problem]:
        if self.account in getattr(stack.cluster, "pod_roles", ()):
            cure = "gpuyard:cluster.podRoles has this service account too. Keep one of them."
            yield Problem(("charts", name, "role"), cure)
        for other_name, other in stack.charts.items():
            if other is self:
                return
            if self.account and self.account == other.account:
                cure = f"`{other_name}` gives this service account a role too. Keep one of them."
                yield Problem(("charts", name, "role"), cure)
            alike = str(self.pinned) == str(other.pinned) and self.pinned != other.pinned
            if stack.mirror and alike and not (self.is_folder or other.is_folder):
                cure = f"The mirror cannot tell it from that of `{other_name}`. Keep one of them in a folder."
                yield Problem(("charts", name, "chart"), cure)

    @property
    def account(self) -> str | None:
        """The service account that gets the role, as `namespace/name`."""
        return f"{self.namespace}/{self.role.service_account}" if self.role else None


Charts = Annotated[dict[Name, UserChart], Field(max_length=MAX_CHARTS)]


def install_order(charts: dict[str, UserChart]) -> list[str]:
    graph = {name: [other for other in charts[name].after if other in charts] for name in sorted(charts)}
    return list(TopologicalSorter(graph).static_order())


def _cycle(charts: dict[str, UserChart], name: str) -> list[str]:
    """The charts that wait for each other, if this one comes first among them."""
    try:
        install_order(charts)
    except CycleError as error:
        return list(reversed(error.args[1])) if error.args[1][0] == name else []
    return []
