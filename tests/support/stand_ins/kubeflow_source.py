"""A stand-in for upstream: small kustomize folders of our own, served from a mirror folder."""

import yaml

from gpuyard.components.addons.kubeflow import builds, chart, sources
from gpuyard.components.addons.kubeflow.builds import Build
from gpuyard.components.helm.charts import ChartSource
from gpuyard.config.pins.kubeflow import Source


def obj(kind, name, api="v1", namespace=None, **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def crd(kind, **schema):
    plural = f"{kind.lower()}s"
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", **schema}}
    spec = {"group": "example.com", "scope": "Cluster", "names": {"kind": kind, "plural": plural}}
    api = "apiextensions.k8s.io/v1"
    return obj("CustomResourceDefinition", f"{plural}.example.com", api, spec=spec | {"versions": [version]})


def folder_of(objects, *more_resources):
    return {
        "layer/kustomization.yaml": yaml.safe_dump({"resources": ["objects.yaml", *more_resources]}).encode(),
        "layer/objects.yaml": yaml.safe_dump_all(objects).encode(),
    }


def publish(mirror, files, name="stand-in"):
    source = Source(f"example/{name}", "0" * 40, ("layer",), sources.digest(files))
    mirror.mkdir(exist_ok=True)
    sources.pack(source, files, mirror / source.archive)
    return source


def layer_of(machine, objects, name="test", **fields):
    """A layer of these objects, built and ready to be written."""
    build = Build(publish(machine / "mirror", folder_of(objects)), "layer")
    builds.prepare([build], ChartSource(str(machine / "mirror")))
    return chart.Layer(name, ("dashboard",), (build,), **fields)
