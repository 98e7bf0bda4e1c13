"""The Pulumi program of a rehearsal. It reads its inputs from its folder, and leaves its outcome there."""

import asyncio
import json
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pulumi

from ...components.changes.diff import RELEASE
from ...components.cluster import Bundled, Cluster, Target
from ...components.clusters.sandbox import Sandbox
from ...components.crds import ESTABLISH_SECONDS
from ...components.helm.charts import ChartSource
from ...components.kube import wait_for
from ...components.platform import Platform
from ...components.program import PLATFORM_NAME
from ...config import Stack, StackError
from ...config.nodes import Node
from ...config.pools import Pool
from ...config.problems import Failure
from .inputs import Inputs
from .project import INPUTS, OUTCOME


def main() -> None:
    inputs = Inputs.loads(Path(INPUTS).read_text())
    pulumi.runtime.register_stack_transformation(_without_waiting)
    try:
        platform = Platform(PLATFORM_NAME, inputs.stack, target=_sandbox_like(inputs))
    except StackError as error:
        Path(OUTCOME).write_text(json.dumps({"problems": list(map(str, error.problems))}))
        raise pulumi.RunError(str(error)) from None
    except Failure as failure:
        raise pulumi.RunError(str(failure)) from None
    Path(OUTCOME).write_text(json.dumps({"leftOut": sorted(map(str, platform.site.charts.left_out))}))


def _sandbox_like(inputs: Inputs) -> type[Target]:
    class Rehearsal(Sandbox):
        @classmethod
        def bundled(cls, stack: Stack) -> Bundled:
            return inputs.bundled

        @classmethod
        def nodes(cls, stack: Stack, pool: Pool) -> Sequence[Node]:
            return inputs.nodes[pool.name]

        def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
            return replace(
                super().build(name, stack, charts),
                bundled=inputs.bundled,
                gpu=inputs.gpu,
                cni=inputs.cni,
                kubelets_verifiable=inputs.kubelets_verifiable,
            )

    return Rehearsal


def _without_waiting(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
    """One pod that fits nowhere would hold up Helm for 15 minutes, and hide every release after it."""
    if args.type_ != RELEASE:
        return None
    props = args.props if isinstance(args.props, dict) else vars(args.props)
    earlier: Any = pulumi.Output.from_input(args.opts.depends_on or [])
    done = earlier.apply(lambda resources: pulumi.Output.all(*(resource.urn for resource in resources)))
    props["skip_await"] = done.apply(lambda _: asyncio.to_thread(_await_crds))
    return pulumi.ResourceTransformationResult(args.props, args.opts)


def _await_crds() -> bool:
    """The one part of Helm's wait that later releases need: the kinds of the earlier ones are served."""
    wait_for(lambda: _names("get", "crd") <= _names("api-resources", "-o", "name"), ESTABLISH_SECONDS, 1)
    return True


def _names(*args: str) -> set[str]:
    """kubectl asks for a table, where a list of CRDs is tens of megabytes."""
    command = ["kubectl", *args, "--no-headers", "--cache-dir=kubectl-cache"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return {line.split()[0] for line in output.splitlines()}
