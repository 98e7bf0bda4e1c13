"""What a rehearsal works from: the stack's config, and what its real target would bring."""

import json
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pulumi

from ...components import capacity, clusters
from ...components.cluster import Bundled, Cluster, CniPaths, GpuSupply
from ...components.footprint import Footprint, Operator
from ...components.helm.charts import ChartSource
from ...components.planning import record
from ...components.preflight import Needs
from ...components.program import PLATFORM_NAME
from ...components.sandbox.nodes import describe
from ...config import Problem, Stack, StackError, parse
from ...config.demand import total
from ...config.files import read_file
from ...config.nodes import Node
from ...config.pools import Pool
from ...config.problems import NAMESPACE, KeyPath
from ...config.targets.sandbox import MAX_NODES
from ..deployed import project_folder

MIRROR_KEY = f"{NAMESPACE}:mirror"


@dataclass(frozen=True)
class Inputs:
    # Where the stack's relative paths start.
    project: str
    config: dict[str, Any]
    secrets: list[KeyPath]
    bundled: Bundled
    gpu: GpuSupply
    cni: CniPaths
    kubelets_verifiable: bool
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, mirror: str | None) -> "Inputs":
        """The real target is only planned, so none of its hosts, keys or accounts is touched."""
        file, project = read_file(path), project_folder(path.absolute().parent)
        with chdir(project):
            stack = parse(file.config, secrets=file.secrets, found=file.problems, folder=project)
            real = _planned_cluster(stack)
        if sum(pool.min for pool in stack.layout) > MAX_NODES:
            cure = f"A rehearsal starts at most {MAX_NODES} nodes. Rehearse a copy with smaller pools."
            raise StackError([Problem(("pools",), cure)])
        config = dict(file.config)
        if mirror:
            config[MIRROR_KEY] = _anchored(mirror, Path.cwd())
        elif stack.mirror:
            config[MIRROR_KEY] = _anchored(stack.mirror, project)
        supplies = real.bundled, real.gpu, real.cni, real.kubelets_verifiable
        inputs = cls(str(project), config, file.secrets, *supplies)
        return replace(inputs, warnings=[*stack.warnings(), *capacity.check(stack, inputs.footprints)])

    @cached_property
    def stack(self) -> Stack:
        """The stack without its GPU check, which would run nothing, and wait long for an unplaced pod."""
        with chdir(self.project):
            stack = parse(self.config, secrets=self.secrets, folder=Path(self.project))
        check = stack.gpu.check.model_copy(update={"enabled": False})
        return stack.model_copy(update={"gpu": stack.gpu.model_copy(update={"check": check})})

    @cached_property
    def footprints(self) -> dict[str, Footprint]:
        with chdir(self.project):
            return Needs.of(self.stack, self.bundled).footprints

    @cached_property
    def operators(self) -> dict[str, Operator]:
        return {kind: make for each in self.footprints.values() for kind, make in each.operators.items()}

    @cached_property
    def nodes(self) -> dict[str, list[Node]]:
        """Each pool's nodes, less the room of the DaemonSets that the real cluster alone has."""
        target = clusters.target(self.stack.cluster.target)
        absent = [pods for each in self.footprints.values() for pods in each.pods if pods.stand_in_namespace]
        with chdir(self.project):
            real = {pool.name: target.nodes(self.stack, pool) for pool in self.stack.layout}
        return {
            name: [
                node.less(total(pods.demand for pods in absent if capacity.runs_on(pods, node)))
                for node in nodes
            ]
            for name, nodes in real.items()
        }

    def simulated(self, pools: Iterable[Pool]) -> dict[str, Any]:
        """What the sandbox's simulator works from."""
        sources = [source for each in self.footprints.values() for source in each.provisioners]
        topology = {source.name: source.topology for source in sources if source.topology}
        return describe(pools, nodes_of=lambda pool: self.nodes[pool.name]) | {"volumeTopology": topology}

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> "Inputs":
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
