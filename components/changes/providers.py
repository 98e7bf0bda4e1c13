"""Settings that reach a provider without passing through any resource's inputs."""

from collections.abc import Iterator

from ...config import Stack
from .words import listed


def moved(old: Stack, new: Stack) -> Iterator[str]:
    """The packages whose default provider is now in another region."""
    if old.providers.get("aws:region") != new.providers.get("aws:region"):
        yield "aws"


def caveats(old: Stack, new: Stack) -> Iterator[str]:
    if "aws:region" in new.providers and new.cluster.makes_nodes:
        yield "It cannot ask AWS for zones and images. Where the stack names no zone, it assumes a, b and c."
    keys = (old.providers | new.providers).keys() - {"aws:region"}
    if changed := [key for key in keys if old.providers.get(key) != new.providers.get(key)]:
        yield f"It cannot tell whether the change to {listed(changed)} means another account, and cluster."
