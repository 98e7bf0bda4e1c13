"""`gpuyard:volumes`."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import ip_address
from itertools import combinations
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from ..base import ChartSettings, Int, Model, Name, Namespace, Section, Text, matching
from ..problems import Problem, did_you_mean
from .teams import namespace_of

if TYPE_CHECKING:
    from ..stack import Stack

Source = Literal["efs", "s3", "nfs"]
SOURCES: tuple[Source, ...] = ("efs", "s3", "nfs")
MAX_VOLUMES = 20
# The user and group of Ray's images and of Kubeflow's notebooks.
UID, GID = 1000, 100

# A volume here would hide what the images run on, and one below the first three cannot be mounted.
_SYSTEM = ("/dev", "/proc", "/sys", "/bin", "/etc", "/lib", "/usr", "/opt/conda", "/tmp/ray", "/var/run")
_HOMES = ("/home/ray/anaconda3", "/home/jovyan")


def _folder(path: str) -> str:
    if ".." in path.split("/"):
        raise ValueError("Give the folder without `..`.")
    return "/" + "/".join(part for part in path.split("/") if part not in ("", "."))


Folder = Annotated[
    str,
    AfterValidator(str.strip),
    matching(r"/[\w./@+=-]{0,99}", "Give a path such as /data, of up to 100 letters, digits and `./@+=_-`."),
    AfterValidator(_folder),
]


def _mountable(path: str) -> str:
    folder = PurePosixPath(path)
    hides = any(PurePosixPath(needed).is_relative_to(folder) for needed in (*_SYSTEM, *_HOMES))
    if hides or any(folder.is_relative_to(system) for system in _SYSTEM):
        raise ValueError("Ray's and the notebooks' images need this folder. Choose another, such as /data.")
    return path


def _reachable(server: str) -> str:
    try:
        loopback = ip_address(server).is_loopback
    except ValueError:
        loopback = server == "localhost"
    if loopback:
        raise ValueError("Every node mounts from this address, so give one that they all reach.")
    return server


class Efs(Model):
    id: (
        Annotated[str, matching(r"fs-[0-9a-f]{8,40}", "Give its id, such as fs-0123456789abcdef0.")] | None
    ) = None
    """A file system of your own. Without this the stack makes one."""
    path: Folder | None = None
    """The folder of the file system that pods see. `/<name>` unless given. It is made if it is missing."""
    uid: Annotated[Int, Field(ge=0, lt=2**31)] = UID
    """The user that every pod acts as there, and who owns a new folder."""
    gid: Annotated[Int, Field(ge=0, lt=2**31)] = GID
    """The same for the group."""
    mount_targets: bool = True
    """Whether the stack makes the mount targets. Turn it off for a file system that has its own."""


class S3(Model):
    bucket: Annotated[
        str,
        matching(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "Give the bucket's name alone, with no s3:// or path."),
    ]
    """A bucket of your own. The stack never makes, empties or deletes it."""
    prefix: Annotated[
        Text,
        matching(r"[\w./@+=-]*", "Use letters, digits and `./@+=_-`."),
        AfterValidator(lambda prefix: prefix.strip("/")),
    ] = ""
    """The folder of the bucket that pods see, and all that they can reach."""
    region: Annotated[str, matching(r"[a-z]+(-[a-z]+)+-\d+", "Give a region, such as us-east-1.")] | None = (
        None
    )
    """The bucket's region. The cluster's unless given."""


class Nfs(Model):
    server: Annotated[
        str,
        matching(r"[A-Za-z0-9.-]+", "Give an IPv4 address or a name alone. The folder goes in `path`."),
        AfterValidator(_reachable),
    ]
    """The server, which must export to every node's address."""
    path: Folder
    """The exported folder."""
    options: tuple[Annotated[str, matching(r"[\w.=:-]+", "Give one option to an item.")], ...] = (
        "nfsvers=4.1",
    )
    """Mount options."""


class VolumeSettings(Section):
    mount_path: Annotated[Folder, AfterValidator(_mountable)]
    """Where it appears in Ray's pods, notebooks, pipeline steps and TrainJobs."""
    efs: Efs | None = None
    """An EFS file system, on AWS. Write `efs: {}` for a new one."""
    s3: S3 | None = None
    """An S3 bucket, on EKS."""
    nfs: Nfs | None = None
    """An NFS export, on any target."""
    read_only: bool | None = None
    """Unless given, a bucket is read-only and the others are not."""
    namespaces: tuple[Namespace, ...] | None = None
    """The only namespaces that get it. Ray's, and every user's and team's, unless given."""
    delete_data: bool = False
    """Whether its removal deletes a file system that the stack made. Run `up` with it set first."""

    @model_validator(mode="wrap")
    @classmethod
    def _one_source(cls, data: Any, handler: Any) -> Any:
        if isinstance(data, dict) and data.get("efs", {}) in (None, ""):
            data = data | {"efs": {}}
        volume = handler(data)
        if sum(getattr(volume, source) is not None for source in SOURCES) != 1:
            raise ValueError("Give exactly one of `efs`, `s3` and `nfs`.")
        return volume

    @property
    def source(self) -> Source:
        return "efs" if self.efs else "s3" if self.s3 else "nfs"

    @property
    def writable(self) -> bool:
        return self.s3 is None if self.read_only is None else not self.read_only

    @property
    def is_made(self) -> bool:
        """Whether the stack makes what holds the data."""
        return self.efs is not None and self.efs.id is None

    def problems(self, stack: Stack) -> Iterator[Problem]:
        path = ("volumes", self._name(stack))
        uses = ("cluster", "pools")
        if self.efs and not (stack.cluster.on_aws(stack) or stack.cluster.simulated):
            cure = "This needs EKS, or hosts that the stack makes on EC2. Elsewhere, mount EFS with `nfs`."
            yield Problem((*path, "efs"), cure, uses)
        if self.s3 and not (stack.cluster.has_pod_roles or stack.cluster.simulated):
            yield Problem((*path, "s3"), "Only on EKS can pods reach a bucket with no keys. Remove it.", uses)
        if self.delete_data and not self.is_made:
            yield Problem((*path, "deleteData"), "The stack deletes only what it made. Remove this.")
        if self.efs and self.is_made and not self.efs.mount_targets:
            yield Problem((*path, "efs", "mountTargets"), "A new file system needs them. Remove this.")
        known = sorted(
            {*work_namespaces(stack), "default", *(chart.namespace for chart in stack.charts.values())}
        )
        for index, name in enumerate(self.namespaces or ()):
            if name not in known and stack.cluster.makes_nodes:
                cure = f"The stack has no such namespace for work. {did_you_mean(name, known)}"
                yield Problem((*path, "namespaces", index), cure, ("ray", "kubeflow", "teams", "charts"))
        yield from self._clashes(stack)

    def warnings(self, stack: Stack) -> Iterator[str]:
        key = f"gpuyard:volumes.{self._name(stack)}"
        if not self.claimed_in(stack):
            yield f"{key} is in no namespace. List some in its `namespaces`."
        if self.s3 and self.writable:
            yield f"{key} cannot rename or append, so most checkpoints fail there. Use EFS for those."
        if self.delete_data:
            yield f"{key}.deleteData is on: removing the volume, or `destroy`, deletes its files."

    def claimed_in(self, stack: Stack) -> set[str]:
        """The namespaces that have a claim of it."""
        if self.namespaces is not None:
            return set(self.namespaces)
        # A TrainJob's runtime mounts it in every namespace, and `default` is where kubectl sends one.
        return work_namespaces(stack) | ({"default"} if stack.kubeflow.has("trainer") else set()) or {
            "default"
        }

    def _name(self, stack: Stack) -> str:
        return next(name for name, volume in stack.volumes.items() if volume is self)

    def _clashes(self, stack: Stack) -> Iterator[Problem]:
        for (name, one), (later, other) in combinations(stack.volumes.items(), 2):
            if other is not self:
                continue
            paths = sorted(PurePosixPath(volume.mount_path) for volume in (one, other))
            if paths[1].is_relative_to(paths[0]):
                cure = f"It overlaps that of `{name}`. Choose a folder apart from it."
                yield Problem(("volumes", later, "mountPath"), cure)
            ours, theirs = self.efs, one.efs
            if (
                ours
                and theirs
                and ours.id
                and ours.id == theirs.id
                and ours.mount_targets != theirs.mount_targets
            ):
                cure = f"`{name}` is on the same file system. Give both the same."
                yield Problem(("volumes", later, "efs", "mountTargets"), cure)


class VolumeDrivers(Section):
    """The CSI drivers' charts. Each is installed only while a volume needs it."""

    efs: ChartSettings = Field(default_factory=lambda: ChartSettings())
    """The EFS CSI driver."""
    s3: ChartSettings = Field(default_factory=lambda: ChartSettings())
    """The S3 CSI driver."""
    nfs: ChartSettings = Field(default_factory=lambda: ChartSettings())
    """The NFS CSI driver."""


Volumes = Annotated[dict[Name, VolumeSettings], Field(max_length=MAX_VOLUMES)]


def volumes_in(stack: Stack, namespace: str) -> dict[str, VolumeSettings]:
    """The volumes that have a claim in the namespace, by name."""
    return {name: each for name, each in sorted(stack.volumes.items()) if namespace in each.claimed_in(stack)}


def work_namespaces(stack: Stack) -> set[str]:
    """Ray's namespace, and every user's and team's."""
    users = stack.kubeflow.users if stack.kubeflow.has("dashboard") else ()
    return {
        *map(namespace_of, stack.teams),
        *(["ray"] if stack.ray.enabled else []),
        *(user.profile for user in users),
    }
