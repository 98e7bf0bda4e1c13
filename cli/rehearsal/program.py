"""The Pulumi program of a rehearsal. It reads its script from its folder, and leaves its outcome there."""

import json
from dataclasses import replace
from pathlib import Path

import pulumi

from ...components.charts import ChartSource
from ...components.cluster import Bundled, Cluster, Target
from ...components.clusters.sandbox import Sandbox
from ...components.platform import Platform
from ...components.program import PLATFORM_NAME
from ...config import Stack, StackError
from ...config.problems import Failure
from .script import Script
from .stage import OUTCOME, RELEASE, SCRIPT


def main() -> None:
    script = Script.loads(Path(SCRIPT).read_text())
    pulumi.runtime.register_stack_transformation(_without_waiting)
    try:
        platform = Platform(PLATFORM_NAME, script.stack, target=_sandbox_like(script))
    except StackError as error:
        Path(OUTCOME).write_text(json.dumps({"problems": list(map(str, error.problems))}))
        raise pulumi.RunError(str(error)) from None
    except Failure as failure:
        raise pulumi.RunError(str(failure)) from None
    Path(OUTCOME).write_text(json.dumps({"leftOut": sorted(map(str, platform.site.charts.left_out))}))


def _sandbox_like(script: Script) -> type[Target]:
    class Rehearsal(Sandbox):
        @classmethod
        def bundled(cls, stack: Stack) -> Bundled:
            return script.bundled

        def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
            return replace(
                super().build(name, stack, charts),
                bundled=script.bundled,
                gpu=script.gpu,
                cni=script.cni,
                kubelets_verifiable=script.kubelets_verifiable,
            )

    return Rehearsal


def _without_waiting(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
    """One pod that fits nowhere would hold up Helm for 15 minutes, and hide every release after it."""
    if args.type_ != RELEASE:
        return None
    props = args.props if isinstance(args.props, dict) else vars(args.props)
    props["skip_await"] = True
    return pulumi.ResourceTransformationResult(args.props, args.opts)
