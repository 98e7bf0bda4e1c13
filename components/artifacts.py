"""What a stack gets from outside: charts, files and container images."""

from dataclasses import dataclass

from ..config.pins.charts import Chart


@dataclass(frozen=True)
class Download:
    """A file, or a package repository, that hosts fetch."""

    url: str
    # The stack key that points hosts at a copy, such as `cluster.downloads.k3s`.
    key: str
    # A file's place below that copy. None for a repository, which a mirror can only list.
    path: str | None = None


@dataclass(frozen=True)
class ContainerImage:
    """An image that no rendered pod template shows, such as one that an operator starts later."""

    name: str


@dataclass(frozen=True)
class Unlisted:
    """Images or files whose names cannot be known from the stack. Lists repeat the sentence."""

    sentence: str


Artifact = Chart | Download | ContainerImage | Unlisted
