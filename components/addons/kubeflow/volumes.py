"""How shared volumes reach notebooks, pipeline steps and TrainJobs."""

from collections.abc import Iterator

from ....config import Stack
from ....config.addons.volumes import VolumeSettings, volumes_in
from ...kube import Object, manifest
from ..volumes.objects import mounts
from .profiles import STEP_LABEL

# The notebook form ticks it.
LABEL = "gpuyard.io/volumes"
_TRAINER_POD = {"jobset.sigs.k8s.io/replicatedjob-name": "node"}


def in_runtimes(stack: Stack) -> dict[str, VolumeSettings]:
    """A runtime serves every namespace, so it can mount only the volumes that list none."""
    return {name: volume for name, volume in stack.volumes.items() if volume.namespaces is None}


def volume_defaults(stack: Stack, namespace: str) -> Iterator[Object]:
    """The PodDefaults that mount a namespace's volumes."""
    volumes, settings = volumes_in(stack, namespace), stack.kubeflow
    listed = {name: volume for name, volume in volumes.items() if name not in in_runtimes(stack)}
    choices = (
        ("volumes", {LABEL: "true"}, "Mount the shared volumes", volumes),
        (
            "volumes-in-pipelines",
            {STEP_LABEL: "true"},
            "Volumes in pipeline steps (needs no tick)",
            settings.has("pipelines") and volumes,
        ),
        (
            "volumes-in-trainjobs",
            _TRAINER_POD,
            "Volumes in TrainJobs (needs no tick)",
            settings.has("trainer") and listed,
        ),
    )
    for name, labels, description, mounted in choices:
        if mounted:
            spec = {"desc": description, "selector": {"matchLabels": labels}, **mounts(mounted)}
            yield manifest("kubeflow.org/v1alpha1", "PodDefault", name, namespace, spec=spec)
