"""The pinned charts' own values, schemas and CRDs."""

import re
import shutil
from functools import cache

import jsonschema
import yaml

from gpuyard.components.helm.releases import merge
from gpuyard.config.pins import charts

from . import chart_data
from .paths import lacking


def load(chart, *parts):
    return _parsed(chart_data.folder(chart).joinpath(*parts))


@cache
def _parsed(file):
    return yaml.load(file.read_bytes(), yaml.CSafeLoader)


def build_data_mirror(folder):
    """Stand-in charts with upstream's values, schemas and CRDs and no templates. They start nothing.

    A chart with no data is left out, so that a new pin affects only the tests that install it.
    """
    found = {chart: data for chart in charts.ALL if (data := chart_data.find(chart.name))}
    if not found:
        lacking("needs the pinned charts: run `make test-all` with a network")
    for chart, data in found.items():
        copy = folder / f"{chart.name}-{chart.version}"
        shutil.copytree(data, copy, copy_function=shutil.copyfile)
        copy.chmod(0o755)
        manifest = load(chart.name, "Chart.yaml") | {"version": chart.version}
        manifest.pop("dependencies", None)
        (copy / "Chart.yaml").write_text(yaml.safe_dump(manifest))
    return folder


def unknown_keys(chart, values, free_form=()):
    """The dotted keys of `values` that the chart's values.yaml does not have.

    A key that is only shown there in a comment counts. Below an empty default anything goes, and so it does
    below the `free_form` keys, which are for maps of the user's own names.
    """
    text = (chart_data.folder(chart) / "values.yaml").read_text()
    commented = set(re.findall(r"^\s*#\s*([\w.-]+):(?: |$)", text, re.MULTILINE))

    def walk(ours, theirs, path):
        for key, value in ours.items():
            dotted = f"{path}{key}"
            if dotted in free_form:
                continue
            if key not in theirs:
                if key not in commented:
                    yield dotted
            elif isinstance(value, dict) and isinstance(theirs[key], dict) and theirs[key]:
                yield from walk(value, theirs[key], f"{dotted}.")

    return list(walk(values, load(chart, "values.yaml"), ""))


def check_values(chart, values, free_form=()):
    assert unknown_keys(chart, values, free_form) == []
    if (chart_data.folder(chart) / "values.schema.json").exists():
        jsonschema.validate(merge(load(chart, "values.yaml"), values), load(chart, "values.schema.json"))


def install_crds(kube, chart, pattern="*.yaml"):
    from gpuyard.components.crds import CRDS
    from gpuyard.components.kube import is_true, wait_for

    for file in (chart_data.folder(chart) / "crds").glob(pattern):
        for crd in filter(None, yaml.load_all(file.read_bytes(), yaml.CSafeLoader)):
            path = f"{CRDS}/{crd['metadata']['name']}"
            kube.apply(path, crd)
            assert wait_for(lambda path=path: is_true(kube.get(path), "Established"), 60)
