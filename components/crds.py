"""Keep a chart's `crds/` current. Helm creates those once, and never updates them."""

import re
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import pulumi
import yaml
from pulumi import dynamic

from ..config.problems import Failure
from .dynamic import Props, Step
from .helm.charts import Location, pull
from .kube import Kube, is_true, wait_for

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
APPLY_SECONDS, ESTABLISH_SECONDS = 300, 120
# In the chart itself, or in one of its sub-charts.
_CRD_FILE = re.compile(r"[^/]+(/charts/[^/]+)*/crds/[^/]+\.yaml")
_DOCUMENT_START = re.compile(rb"(?m)^---(?=\s)")
_SPEC = re.compile(rb"(?m)^spec:.*\n(?:[ #].*\n?|\r?\n)*")


class ChartCrdsStep(Step):
    """Applies a chart's CRDs. It never deletes them: users' own objects of their kinds would go too."""

    inputs = ("kubeconfig", "chart", "version", "repository")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        kube = Kube(inputs["kubeconfig"], timeout=120)
        location = Location(inputs["chart"], inputs["version"], inputs.get("repository"))
        crds = by_name(_crd_files(location))
        for name, text in crds.items():
            # A small control plane can time out on a large CRD. Validating its fields would parse it twice.
            wait_for(partial(kube.apply, f"{CRDS}/{name}", text, fieldValidation="Ignore"), APPLY_SECONDS)
        pending = list(crds)

        def established() -> bool:
            while pending and is_true(kube.get(f"{CRDS}/{pending[-1]}") or {}, "Established"):
                pending.pop()
            return not pending

        if not wait_for(established, ESTABLISH_SECONDS, 1):
            raise Failure(f"The CRD {pending[-1]} was not accepted. See `kubectl describe crd` of it.")
        return {"names": sorted(crds)}


class ChartCrds(dynamic.Resource, module="gpuyard", name="ChartCrds"):
    def __init__(
        self, name: str, kubeconfig: pulumi.Input[str], location: Location, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), **vars(location)}
        super().__init__(ChartCrdsStep(), name, props, opts)


def by_name(files: list[bytes]) -> dict[str, bytes]:
    """Each YAML document as it is. Python takes seconds to read the schemas, so only the rest is read."""
    documents = [text for file in files for text in _DOCUMENT_START.split(file)]
    heads = ((yaml.load(_SPEC.sub(b"", text), yaml.CBaseLoader), text) for text in documents)
    return {head["metadata"]["name"]: text for head, text in heads if head}


def _crd_files(location: Location) -> list[bytes]:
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
    return texts
