"""Every container image that a stack can pull: those that its charts render, and those that it declares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from ..config import Stack
from ..config.problems import Failure
from . import clusters
from .artifacts import Artifact, ContainerImage, Unlisted
from .changes.diff import RELEASE
from .helm.charts import ChartSource, Location
from .helm.render import location_of, render
from .planning import Planned, record
from .preflight import MIRROR_CURE, Needs
from .program import deploy
from .registry import addons_of

_PATH, _TAG, _DIGEST = r"[a-z0-9][a-z0-9._/-]*", r":\w[\w.-]{0,127}", r"@sha256:[0-9a-f]{64}"
_NAME = re.compile(rf"([A-Za-z0-9.-]+:\d+/)?{_PATH}({_TAG})?({_DIGEST})?")
# Operators are told of the images that they start in arguments, variables and ConfigMaps. There an image is
# known by its registry and its tag, or by a key named `image`.
_IN_TEXT = re.compile(
    rf"""(?<![\w./:@-])([a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?/{_PATH}(?:{_TAG}(?:{_DIGEST})?|{_DIGEST}))(?![\w/])"""
    rf"""|\bimage"?: *["']?({_PATH}{_TAG}(?:{_DIGEST})?)(?![\w/])"""
)
# Istio puts its own image in the place of this one.
_INJECTED = "auto"


@dataclass
class Images:
    # Each image's full name, and what uses it.
    users: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Sentences on what no list can name.
    unlisted: list[str] = field(default_factory=list)
    # Charts that could not be read. With any of these the list is not complete.
    failures: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return sorted(self.users)

    def add(self, user: str, artifacts: Iterable[Artifact]) -> None:
        for artifact in artifacts:
            if isinstance(artifact, ContainerImage):
                self.users[full_name(artifact.name)].add(user)
            elif isinstance(artifact, Unlisted) and artifact.sentence not in self.unlisted:
                self.unlisted.append(artifact.sentence)


def full_name(image: str) -> str:
    """An image's name with the registry and the tag that a runtime would assume."""
    first, slash, rest = image.partition("/")
    registry, path = (
        (first, rest) if slash and re.search(r"[.:]|^localhost$", first) else ("docker.io", image)
    )
    path = f"library/{path}" if registry == "docker.io" and "/" not in path else path
    return f"{registry}/{path}" + ("" if ":" in path else ":latest")


def images_of(stack: Stack) -> Images:
    """A stack's images. Call it in the project's folder. It needs the stack's charts, and no cluster."""
    # Only the encrypted values are unknown, and not all those beside them.
    stack = stack.model_copy(update={"secret_sections": frozenset()})
    found, resources = Images(), record(lambda: deploy(stack)).resources
    made = {resource.type for resource in resources}
    kinds = tuple(kind for kind in addons_of(stack) if kind.type_token() in made)
    needs = Needs(stack, clusters.target(stack.cluster.target), kinds)
    # An add-on that makes its own charts declares their images.
    own = [f"${kind.type_token()}$" for kind in kinds if any(kind.own_charts(stack))]
    resources = [resource for resource in resources if not any(part in resource.urn for part in own)]
    for kind in needs.components.values():
        found.add(getattr(kind, "key", "cluster"), kind.artifacts(stack))
    for user, objects in _rendered(needs, resources, found.failures):
        found.add(user, map(ContainerImage, _named_in(objects)))
        for kind in addons_of(stack):
            found.add(
                user, (each for obj in objects if "kind" in obj for each in kind.images_started_by(obj))
            )
    return found


def _rendered(needs: Needs, resources: list[Planned], failures: list[str]) -> Iterator[tuple[str, Any]]:
    """Each release's objects, and the inputs of every other resource that may make a pod."""
    stack, source = needs.stack, ChartSource(needs.stack.mirror)
    if missing := source.unavailable(needs.charts):
        failures += [
            *(f"Chart {chart} is not available: {why}." for chart, why in missing.items()),
            MIRROR_CURE,
        ]
        return
    planned = {ChartSource(stack.mirror, assumed=True).locate(chart): chart for chart in needs.charts}

    def objects_of(release: Mapping[str, Any]) -> Any:
        location: Location = location_of(release)
        try:
            return render(
                source.locate(planned[location]) if location in planned else location,
                name=release["name"],
                namespace=release["namespace"],
                values=release.get("values") or {},
                kubernetes=stack.cluster.version,
            )
        except Failure as failure:
            failures.append(f"Release {release['name']} could not be rendered: {failure}")
            return []

    releases = [_as_release(each) for each in resources if _installs_a_chart(each)]
    with ThreadPoolExecutor(4) as threads:
        yield from zip(
            (release["name"] for release in releases), threads.map(objects_of, releases), strict=True
        )
    for resource in resources:
        if not _installs_a_chart(resource) and resource.type.startswith(("kubernetes:", "pulumi-python:")):
            yield resource.name, [resource.inputs]


def _installs_a_chart(resource: Planned) -> bool:
    """True for a release, and for a step that installs one elsewhere, as into a tenant."""
    return resource.type == RELEASE or {"chart", "release", "namespace"} <= resource.inputs.keys()


def _as_release(resource: Planned) -> dict[str, Any]:
    inputs = resource.inputs
    return {"name": inputs.get("release"), "repositoryOpts": inputs.get("repository"), **inputs}


def _named_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (match[1] or match[2] for match in _IN_TEXT.finditer(value))
    elif isinstance(value, list):
        for item in value:
            yield from _named_in(item)
    elif isinstance(value, dict) and value.get("kind") != "CustomResourceDefinition":
        image = value.get("image")
        # Outside a container, as in GPU Operator's policy, an `image` with no tag is only a part of a name.
        if isinstance(image, str) and _NAME.fullmatch(image) and ("name" in value or ":" in image):
            yield from {image} - {_INJECTED}
        yield from _named_in(list(value.values()))
