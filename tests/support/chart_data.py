"""A folder for each pinned chart, with its Chart.yaml, values, schema and `crds/`, and no templates.

It is taken from the published chart when the tests' mirror has it, and otherwise from ../shared/upstream.
Run as a program, this module fills that mirror.
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import requests
import yaml
from filelock import FileLock

from gpuyard.components import mode
from gpuyard.components.helm.charts import archive_name, helm
from gpuyard.components.helm.render import objects_in
from gpuyard.components.machine.places import cache_dir
from gpuyard.config.pins import charts
from gpuyard.config.pins.kubeflow import DISTRIBUTION
from gpuyard.config.pins.tenants import VCLUSTER_PROVIDER

from .paths import GPUYARD, lacking, mirror_folder, shared

CRD = "CustomResourceDefinition"
KUBEFLOW_CRDS = {
    "authorizationpolicies.security.istio.io",
    "clustertrainingruntimes.trainer.kubeflow.org",
    "notebooks.kubeflow.org",
    "poddefaults.kubeflow.org",
    "profiles.kubeflow.org",
    "trainjobs.trainer.kubeflow.org",
    "virtualservices.networking.istio.io",
}
PROVIDER = "cluster-api-provider-vcluster"
PROVIDER_CRD = "infrastructure.cluster.x-k8s.io_vclusters.yaml"


def find(name):
    """The folder for a chart, for `kubeflow` or for the vCluster provider. None if there is no data."""
    copy = shared("upstream", name)
    pin = next((chart for chart in charts.ALL if chart.name == name), None)
    others = {"kubeflow": (DISTRIBUTION.archive, _from_kubeflow), PROVIDER: (PROVIDER_CRD, _from_crd_file)}
    file, extract = (archive_name(pin), _from_chart) if pin else others.get(name, (None, None))
    if file and (mirror_folder() / file).is_file():
        return _extracted(name, mirror_folder() / file, extract)
    if copy.is_dir() and (not pin or f"chart version: {pin.version}\n" in (copy / "SOURCE.txt").read_text()):
        return copy
    return None


def folder(name):
    """Like `find`, but the test is skipped if there is no data."""
    return find(name) or lacking(f"needs {name} at its pinned version: run `make test-all` with a network")


def _extracted(name, file, extract):
    made = cache_dir() / "tests/chart-data" / f"{name}-{hashlib.sha256(file.read_bytes()).hexdigest()[:12]}"
    made.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{made}.lock"), tempfile.TemporaryDirectory(dir=made.parent) as scratch:
        if not made.exists():
            (partial := Path(scratch, name)).mkdir()
            extract(file, partial)
            partial.rename(made)
    return made


def _from_chart(archive, into):
    files = _files_in(archive)
    for name in {"Chart.yaml", "values.yaml", "values.schema.json"} & files.keys():
        (into / name).write_bytes(files[name])
    texts = [text for path, text in files.items() if "crds" in Path(path).parts[:-1] and _is_plain(path)]
    if any(path.startswith("templates/") and _has_crd(text) for path, text in files.items()):
        # cert-manager renders its CRDs only when asked.
        asked = ["--set", "crds.enabled=true"] if archive.name.startswith("cert-manager") else []
        texts.append(helm("template", str(archive), *asked))
    for crd in _crds_in(texts):
        _write(crd, into, "{group}_{names[plural]}.yaml")


def _from_kubeflow(archive, into):
    names = [f"name: {name}".encode() for name in KUBEFLOW_CRDS]
    files = sorted(_files_in(archive).items())
    texts = [text for path, text in files if _is_plain(path) and any(name in text for name in names)]
    for crd in _crds_in(filter(_has_crd, texts)):
        if crd["metadata"]["name"] in KUBEFLOW_CRDS and "names" in crd.get("spec", {}):
            _write(crd, into, "{names[plural]}.{group}.yaml")


def _from_crd_file(file, into):
    (into / "crds").mkdir()
    shutil.copyfile(file, into / "crds" / file.name)


def _files_in(archive):
    with tarfile.open(archive) as tar:
        return {m.name.partition("/")[2]: tar.extractfile(m).read() for m in tar if m.isfile()}


def _is_plain(path):
    return path.endswith(".yaml") and "templates" not in Path(path).parts


def _has_crd(text):
    return f"kind: {CRD}".encode() in text


def _crds_in(texts):
    documents = (document for text in texts for document in objects_in(text))
    return [document for document in documents if isinstance(document, dict) and document.get("kind") == CRD]


def _write(crd, into, pattern):
    # No pod would answer a conversion webhook, and no release owns the copy.
    crd["spec"].pop("conversion", None)
    crd["metadata"] = {"name": crd["metadata"]["name"]}
    (into / "crds").mkdir(exist_ok=True)
    (into / "crds" / pattern.format(**crd["spec"])).write_text(yaml.dump(crd, Dumper=yaml.CSafeDumper))


def fill_mirror():
    """The exit status is not zero if anything could not be downloaded."""
    if mode.offline():
        return "GPUYARD_OFFLINE is set, so no chart is downloaded."
    if status := subprocess.run([GPUYARD, "mirror", mirror_folder()], check=False).returncode:
        return status
    repository = f"https://raw.githubusercontent.com/loft-sh/{PROVIDER}/{VCLUSTER_PROVIDER}"
    answer = requests.get(f"{repository}/config/crd/bases/{PROVIDER_CRD}", timeout=60)
    answer.raise_for_status()
    (mirror_folder() / PROVIDER_CRD).write_bytes(answer.content)
    return 0


if __name__ == "__main__":
    sys.exit(fill_mirror())
