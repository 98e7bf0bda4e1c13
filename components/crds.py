"""Keep a chart's `crds/` current. Helm creates those once, and never updates them."""

import re
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import pulumi
from pulumi import dynamic

from ..config.problems import Failure
from .dynamic import Props, Step
from .helm.charts import Location, pull
from .helm.render import objects_in
from .kube import Kube, is_true, wait_for

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
APPLY_SECONDS, ESTABLISH_SECONDS = 300, 120
# In the chart itself, or in one of its sub-charts.
_CRD_FILE = re.compile(r"[^/]+(/charts/[^/]+)*/crds/[^/]+\.yaml")


class ChartCrdsStep(Step):
    """Applies a chart's CRDs. It never deletes them: users' own objects of their kinds would go too."""

    inputs = ("kubeconfig", "chart", "version", "repository")

    def apply(self, inputs: Props, previous: Props | None) -> Props:

        kube = Kube(inputs["kubeconfig"], timeout=120)
        location = Location(inputs["chart"], inputs["version"], inputs.get("repository"))
        crds = {crd["metadata"]["name"]: crd for crd in _crds_of(location)}
        for name, crd in crds.items():
            # A small control plane can time out on a large CRD.
            wait_for(partial(kube.apply, f"{CRDS}/{name}", crd), APPLY_SECONDS)

        def pending() -> list[str]:
            return [name for name in crds if not is_true(kube.get(f"{CRDS}/{name}") or {}, "Established")]

        if not wait_for(lambda: not pending(), ESTABLISH_SECONDS):
            raise Failure(
                f"These CRDs were not accepted: {', '.join(pending())}. See `kubectl describe crd`."
            )
        return {"names": sorted(crds)}


class ChartCrds(dynamic.Resource, module="gpuyard", name="ChartCrds"):
    def __init__(
        self, name: str, kubeconfig: pulumi.Input[str], location: Location, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), **vars(location)}
        super().__init__(ChartCrdsStep(), name, props, opts)


def _crds_of(location: Location) -> list[Props]:
    with tempfile.TemporaryDirectory() as scratch:
        chart = Path(location.chart) if location.is_local else Path(scratch, "chart.tgz")
        if not location.is_local:
            pull(location, chart)
        if chart.is_dir():
            files = sorted(chart.rglob("*.yaml"))
            texts = [f.read_bytes() for f in files if _CRD_FILE.fullmatch(str(f.relative_to(chart.parent)))]
        else:
            with tarfile.open(chart) as archive:
                members = [member for member in archive if _CRD_FILE.fullmatch(member.name)]
                texts = [file.read() for member in members if (file := archive.extractfile(member))]
    return [crd for text in texts for crd in objects_in(text)]
