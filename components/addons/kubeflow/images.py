"""Every image that a stack's Kubeflow can pull. Its charts exist only once their sources are downloaded."""

from collections.abc import Iterator

from ....config.addons.kubeflow import KubeflowSettings
from ....config.pins.kubeflow_images import BY_LAYER
from ...artifacts import Artifact, ContainerImage, Unlisted
from .layers import layers_for


def artifacts(settings: KubeflowSettings) -> Iterator[Artifact]:
    for layer in layers_for(settings):
        yield from (ContainerImage(settings.image(name)) for name in BY_LAYER.get(layer.name, ()))
    if settings.has("notebooks"):
        yield from map(ContainerImage, settings.notebooks.images)
    if settings.has("pipelines"):
        yield Unlisted(
            "Each pipeline names its steps' images, and a step installs `kfp` with pip as it starts."
        )
