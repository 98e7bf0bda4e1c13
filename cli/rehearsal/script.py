"""What a rehearsal works from: the stack's config, and what its real target would bring."""

import json
from contextlib import chdir
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pulumi

from ...components import clusters
from ...components.cluster import Bundled, Cluster, CniPaths, GpuSupply
from ...components.helm.charts import ChartSource
from ...components.planning import record
from ...components.program import PLATFORM_NAME
from ...config import Problem, Stack, StackError, parse
from ...config.files import read_file
from ...config.problems import NAMESPACE, KeyPath
from ...config.targets.sandbox import MAX_NODES
from ..deployed import project_folder

MIRROR_KEY = f"{NAMESPACE}:mirror"


@dataclass(frozen=True)
class Script:
    # Where the stack's relative paths start.
    project: str
    config: dict[str, Any]
    secrets: list[KeyPath]
    bundled: Bundled
    gpu: GpuSupply
    cni: CniPaths
    kubelets_verifiable: bool

    @classmethod
    def of(cls, path: Path, mirror: str | None) -> "Script":
        """The real target is only planned, so none of its hosts, keys or accounts is touched."""
        file, project = read_file(path), project_folder(path.absolute().parent)
        with chdir(project):
            stack = parse(file.config, secrets=file.secrets, found=file.problems)
            real = _planned_cluster(stack)
        if sum(pool.min for pool in stack.layout) > MAX_NODES:
            cure = f"A rehearsal starts at most {MAX_NODES} nodes. Rehearse a copy with smaller pools."
            raise StackError([Problem(("pools",), cure)])
        config = dict(file.config)
        if mirror:
            config[MIRROR_KEY] = _anchored(mirror, Path.cwd())
        elif stack.mirror:
            config[MIRROR_KEY] = _anchored(stack.mirror, project)
        return cls(
            str(project), config, file.secrets, real.bundled, real.gpu, real.cni, real.kubelets_verifiable
        )

    @cached_property
    def stack(self) -> Stack:
        """Without the GPU check: it executes nothing here, and would wait long for a pod that is unplaced."""
        with chdir(self.project):
            stack = parse(self.config, secrets=self.secrets)
        check = stack.gpu.check.model_copy(update={"enabled": False})
        return stack.model_copy(update={"gpu": stack.gpu.model_copy(update={"check": check})})

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> "Script":
        data = json.loads(text)
        return replace(
            cls(**data),
            secrets=list(map(tuple, data["secrets"])),
            bundled=Bundled(**data["bundled"]),
            gpu=GpuSupply(**data["gpu"]),
            cni=CniPaths(**data["cni"]),
        )


def _anchored(mirror: str, home: Path) -> str:
    """The rehearsal's project is elsewhere, where a relative folder would mean another one."""
    if "://" in mirror:
        return mirror
    folder = home / Path(mirror).expanduser()
    if not folder.is_dir():
        raise StackError(
            [Problem(("mirror",), f"There is no folder {folder}. Fill it with `gpuyard mirror`.")]
        )
    return str(folder)


def _planned_cluster(stack: Stack) -> Cluster:
    target, made = clusters.target(stack.cluster.target), []
    record(lambda: made.append(target(PLATFORM_NAME, stack, ChartSource(), pulumi.ResourceOptions()).cluster))
    return made[0]
