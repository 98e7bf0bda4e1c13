"""Make a Helm chart of one layer. Its content depends on the release and the table, never on the stack."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ....config.addons.kubeflow import Component
from ....config.pins.kubeflow import CHART_VERSION, RELEASE
from ....config.pins.kubeflow_images import MOVED_REGISTRIES
from ....config.problems import Failure
from ...addon import PART_OF
from ...helm.charts import Location
from ...kube import Object
from ...machine.places import write_private
from . import patches
from .builds import Build
from .patches import Patch, to_json

# Relative, since the path is an input of the release and must be the same on every machine.
FOLDER = Path(".gpuyard")
KEEP = {"helm.sh/resource-policy": "keep"}

_COMMON_FILES = Path(__file__).with_name("chart_files")


@dataclass(frozen=True)
class Layer:
    name: str
    # The components that need it. Every component but `trainer` needs those of `dashboard`.
    needed_by: tuple[Component, ...]
    builds: tuple[Build, ...] = ()
    # The layers that it waits for, of those that the stack has, and `cert-manager` and `storage`.
    after: tuple[str, ...] = ()
    # Targets, as patches have them, that split a build between layers.
    only: tuple[str, ...] = ("*",)
    without: tuple[str, ...] = ()
    patches: tuple[Patch, ...] = ()
    # The objects that outlive the release while its value `keepData` is true.
    data: tuple[str, ...] = ()
    # The namespaces that it makes, which nobody else may have made.
    namespaces: tuple[str, ...] = ()

    @property
    def chart_name(self) -> str:
        return f"kubeflow-{self.name}"


def planned(layer: Layer) -> Location:
    """Where the chart will be. Its version lacks the hash, which only the sources can tell."""
    return Location(f"./{FOLDER}/charts/{layer.chart_name}", CHART_VERSION)


def write(layer: Layer) -> Location:
    """Bring the layer's chart in the project up to date. Its builds must have been prepared."""
    files = _files(layer)
    # Pulumi compares a chart's version, and never its files.
    version = f"{CHART_VERSION}+{hashlib.sha256(to_json(files).encode()).hexdigest()[:12]}"
    manifest = {"apiVersion": "v2", "name": layer.chart_name, "version": version, "appVersion": RELEASE}
    files["Chart.yaml"] = to_json(manifest)
    folder = Path(planned(layer).chart)
    _sync(FOLDER / ".gitignore", "*\n")
    for stale in {file for file in folder.rglob("*.*") if file.suffix != ".partial"} - {
        folder / f for f in files
    }:
        stale.unlink()
    for path, text in files.items():
        _sync(folder / path, text)
    return Location(planned(layer).chart, version)


def _sync(file: Path, text: str) -> None:
    if not file.is_file() or file.read_bytes() != text.encode():
        file.parent.mkdir(parents=True, exist_ok=True)
        write_private(file, text)


def _files(layer: Layer) -> dict[str, str]:
    objects = selected(layer)
    defaults = patches.apply(layer.patches, objects)
    for obj in objects:
        _make_upgradable(obj)
        _keep_what_cannot_go(obj)
        _refuse_credentials(obj)
    _refuse_own_kinds(layer, objects)
    _claim_namespaces(layer, objects)
    data = [obj for obj in objects if patches.matches(obj, *layer.data)]
    rest = [obj for obj in objects if not patches.matches(obj, *layer.data)]
    if claims := [obj["metadata"]["name"] for obj in rest if obj["kind"] == "PersistentVolumeClaim"]:
        raise Failure(f"Layer {layer.name} must list the claim {claims[0]} in its `data`.")
    text = "".join(f"---\n{to_json(obj)}\n" for obj in rest)
    for retired, successor in MOVED_REGISTRIES.items():
        text = text.replace(retired, successor)
    # A release stores its chart's own files beside the manifest, but not a subchart's. Upstream's text is
    # kept out of `templates/` because much of it has braces of its own.
    return {
        "values.yaml": (_COMMON_FILES / "values.yaml").read_text(),
        "templates/objects.yaml": (_COMMON_FILES / "objects.yaml").read_text(),
        "charts/upstream/Chart.yaml": to_json({"apiVersion": "v2", "name": "upstream", "version": "0.0.0"}),
        "charts/upstream/defaults.json": to_json(defaults),
        "charts/upstream/data.json": to_json(data),
        "charts/upstream/objects.yaml": text,
    }


def selected(layer: Layer) -> list[Object]:
    built = [obj for build in layer.builds for obj in build.objects()]
    for target in (*layer.only, *layer.without, *layer.data):
        if built and not any(patches.matches(obj, target) for obj in built):
            raise Failure(f"{target} of layer {layer.name} matches nothing in Kubeflow.")
    return [o for o in built if patches.matches(o, *layer.only) and not patches.matches(o, *layer.without)]


def _make_upgradable(obj: Object) -> None:
    """Drop the empty fields that a controller fills, which every upgrade would wipe again."""
    if obj["kind"] == "ClusterRole" and "aggregationRule" in obj:
        obj.pop("rules", None)
    for webhook in obj.get("webhooks", []):
        if not webhook["clientConfig"].get("caBundle"):
            webhook["clientConfig"].pop("caBundle", None)


def _keep_what_cannot_go(obj: Object) -> None:
    """With a CRD go all objects of its kind, and the volumes that those own.

    A role that is deleted along with the roles that it gathers can be written back, empty, by Kubernetes'
    controller. Helm would wait for that one to go, and later refuse to install over it.
    """
    if obj["kind"] == "CustomResourceDefinition" or "aggregationRule" in obj:
        obj["metadata"].setdefault("annotations", {}).update(KEEP)


def _refuse_credentials(obj: Object) -> None:
    if obj["kind"] != "Secret":
        return
    if isinstance(obj.get("data"), str):
        obj.pop("stringData", None)
    elif obj.get("data") or obj.get("stringData"):
        raise Failure(f"Kubeflow's Secret {obj['metadata']['name']} holds a default that no patch replaces.")


def _claim_namespaces(layer: Layer, objects: list[Object]) -> None:
    made = [obj["metadata"] for obj in objects if obj["kind"] == "Namespace"]
    if (names := {metadata["name"] for metadata in made}) != set(layer.namespaces):
        raise Failure(f"Layer {layer.name} must list exactly {sorted(names)} as its `namespaces`.")
    for metadata in made:
        metadata.setdefault("labels", {}).update(PART_OF)


def _refuse_own_kinds(layer: Layer, objects: list[Object]) -> None:
    """Helm looks every kind up before it creates anything."""
    crds = [obj["spec"] for obj in objects if obj["kind"] == "CustomResourceDefinition"]
    defined = {(crd["group"], crd["names"]["kind"]) for crd in crds}
    for obj in objects:
        if (obj["apiVersion"].partition("/")[0], obj["kind"]) in defined:
            raise Failure(f"Layer {layer.name} has both a {obj['kind']} and its CRD. Split the layer.")
