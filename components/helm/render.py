"""The objects that a Helm release would make, from `helm template`."""

import hashlib
import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ...config.credentials import hide_text
from ...config.pins.programs import HELM
from ...config.problems import Failure
from ..kube import Object
from ..machine import programs
from ..machine.places import cache_dir, process_dir, write_private
from .charts import Location, pull

RENDER_SECONDS = 120


class _Loader(yaml.CSafeLoader):
    """It leaves as text what Kubernetes does: dates, and the bare `=` that some CRDs have."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def render(
    location: Location,
    *,
    name: str,
    namespace: str,
    values: Mapping[str, Any],
    kubernetes: str,
    download: bool = True,
    upgrade: bool = False,
    kubeconfig: str | None = None,
) -> list[Object]:
    """A chart's objects and hooks, without its `crds/`. Raises `Failure` with the reason if it cannot tell.

    `kubernetes` is the cluster's minor. Without `download`, the chart and Helm must be on this machine.
    With a `kubeconfig`, the chart can look objects up in that cluster, which stays as it is.
    """
    chart = local_copy(location, download)
    if not (download or programs.find(HELM)):
        raise Failure("Helm is not installed")
    options = [f"--namespace={namespace}", f"--kube-version={kubernetes}.0", "--skip-tests", "--values=-"]
    options += ["--is-upgrade"] if upgrade else []
    access = process_dir() / "render.kubeconfig"
    if kubeconfig:
        write_private(access, kubeconfig)
        options += ["--dry-run=server", f"--kubeconfig={access}"]
    try:
        result = subprocess.run(
            [programs.program(HELM), "template", *options, "--", name, chart],
            # Values may be secret, so they are in no file and on no command line.
            input=json.dumps(values, ensure_ascii=False),
            capture_output=True,
            encoding="utf-8",
            timeout=RENDER_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise Failure(hide_text(error.stderr.strip().removeprefix("Error: "))) from None
    except subprocess.TimeoutExpired:
        raise Failure(f"Helm did not render it in {RENDER_SECONDS} seconds") from None
    finally:
        if kubeconfig:
            access.unlink()
    return objects_in(result.stdout)


def objects_in(manifest: str | bytes) -> list[Object]:
    try:
        return list(_flattened(list(yaml.load_all(manifest, _Loader))))
    except yaml.YAMLError:
        raise Failure("what it renders is not plain YAML") from None


def render_release(inputs: Mapping[str, Any], **options: Any) -> list[Object]:
    """The same for a `Release`, given its inputs as Pulumi has them."""
    if others := [key for key in ("valueYamlFiles", "postrender") if inputs.get(key)]:
        raise Failure(f"it uses `{others[0]}`")
    return render(
        location_of(inputs),
        name=inputs.get("name") or "release",
        namespace=inputs.get("namespace") or "default",
        values=inputs.get("values") or {},
        **options,
    )


def location_of(inputs: Mapping[str, Any]) -> Location:
    """Where a `Release` takes its chart from."""
    repository = inputs.get("repositoryOpts")
    address = repository.get("repo") if isinstance(repository, Mapping) else repository
    return Location(str(inputs.get("chart")), str(inputs.get("version") or ""), address or None)


def local_copy(location: Location, download: bool) -> Path:
    """The chart on this machine. One from a repository is pulled into the cache."""
    if location.is_local and "://" not in location.chart:
        if not Path(location.chart).exists():
            raise Failure("its chart is not on this machine")
        return Path(location.chart).absolute()
    key = hashlib.sha256(repr(location).encode()).hexdigest()[:24]
    archive = cache_dir() / "charts" / f"{key}.tgz"
    # Only an exact version stays the same chart.
    pinned = re.fullmatch(r"v?\d+\.\d+\.\d+([-+]\S+)?", location.version)
    if not (pinned and archive.exists()):
        if not download:
            raise Failure("its chart is not on this machine")
        archive.parent.mkdir(parents=True, exist_ok=True)
        try:
            pull(location, archive)
        except Failure as failure:
            raise Failure(hide_text(str(failure))) from None
    return archive


def _flattened(documents: list[Any]) -> Iterator[Object]:
    for document in documents:
        if isinstance(document, dict) and isinstance(document.get("kind"), str):
            if document["kind"].endswith("List") and "items" in document:
                yield from _flattened(document["items"] or [])
            else:
                yield document | {"metadata": document.get("metadata") or {}}
