"""A node group that fails to start or upgrade, under the real Pulumi engine. The provider is a stand-in."""

import json

from support.stand_ins import aws_provider
from support.stand_ins.aws_account import eks

# The target's AWS part alone: the stand-in's cluster has no API server.
PROGRAM = """
import pulumi
from gpuyard.components.clusters import eks
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.program import configured_stack

eks.kubernetes_provider = eks.addons.storage_class = lambda *_: None
eks.Autoscaler.build = lambda _: []
eks.Eks("main", configured_stack(), ChartSource(), pulumi.ResourceOptions())
"""


def test_a_failed_start_is_repaired_and_a_failed_upgrade_is_not_taken_for_done(new_project):
    project = new_project(program=PROGRAM)
    file = aws_provider.install(project)

    def up(version, *flags, failing=False):
        file.write_text(
            json.dumps(json.loads(file.read_text()) | {"stuck": ["main-system"] if failing else []})
        )
        result = project.configure(eks(version=version)).up(*flags, check=False)
        groups = json.loads(file.read_text()).get("groups", {})
        return result, {
            name: (each["version"], each.get("status", "ACTIVE")) for name, each in groups.items()
        }

    result, groups = up("1.35", failing=True)
    assert result.returncode and groups == {"system_2026": ("1.35", "CREATE_FAILED")}, result.output
    result, groups = up("1.35")
    assert (result.returncode, groups) == (0, {"system_r2026": ("1.35", "ACTIVE")}), result.output

    result, groups = up("1.36", failing=True)
    assert "NodeCreationFailure" in result.output and groups == {"system_r2026": ("1.35", "ACTIVE")}
    (stored,) = [each for each in project.resources() if each["type"].endswith(":NodeGroup")]
    assert stored["outputs"]["version"] == "1.36"
    result, groups = up("1.36")
    assert result.returncode and "system has version 1.35, not 1.36" in result.output, result.output
    assert "pulumi up --refresh" in result.output and "Traceback" not in result.output, result.output
    result, groups = up("1.36", "--refresh")
    assert (result.returncode, groups) == (0, {"system_r2026": ("1.36", "ACTIVE")}), result.output
