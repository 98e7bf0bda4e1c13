"""How `gpuyard:kubeflow.images` replaces Kubeflow's own images."""

import re
from collections.abc import Iterator, Mapping

from ..pins.kubeflow_images import BY_LAYER
from ..problems import Problem, closest

_STOCK = sorted({name for names in BY_LAYER.values() for name in names})
# A name that ends in a tag or digest. `host.example:5000` and `localhost:5000` end in a port.
_TAGGED = re.compile(r"(?!(localhost|[^/]*\.[^/]*):\d+$).*[:@][^/]*")


def overridden(stock: str, overrides: Mapping[str, str]) -> str:
    """The image, with the longest key that it starts with replaced by that key's value."""
    matches = [(rest, key) for key in overrides if (rest := _after(key, stock)) is not None]
    if not matches:
        return stock
    rest, key = min(matches, key=lambda match: (len(match[0]), match[1]))
    if _TAGGED.fullmatch(overrides[key]):
        return overrides[key]
    _, colon, tag = stock.partition(":")
    return overrides[key] + (rest or colon + tag)


def override_problems(overrides: Mapping[str, str]) -> Iterator[Problem]:
    for key, value in overrides.items():
        path = ("kubeflow", "images", key)
        rests = [rest for stock in _STOCK if (rest := _after(key, stock)) is not None]
        if not rests:
            hint = closest(key, _STOCK)
            cure = f"Did you mean `{hint}`?" if hint else "`gpuyard images` lists them."
            yield Problem(path, f"No image of Kubeflow starts like this. {cure}")
        elif _TAGGED.fullmatch(value) and any(rest.startswith("/") for rest in rests):
            yield Problem(
                path, "This key stands for several images, so its value can have no tag. Remove the tag."
            )


def _after(key: str, stock: str) -> str | None:
    """What is left of an image's name after the key, which must end where a part of the name does."""
    for name in (stock, *_other_spellings(stock)):
        if found := re.fullmatch(rf"{re.escape(key)}([/:].*|)", name):
            return found[1]
    return None


def _other_spellings(image: str) -> list[str]:
    """Docker Hub's images may be named with or without the registry."""
    first, slash, _ = image.partition("/")
    if not slash:
        return [f"docker.io/library/{image}", f"docker.io/{image}"]
    return [image.removeprefix("docker.io/") if "." in first else f"docker.io/{image}"]
