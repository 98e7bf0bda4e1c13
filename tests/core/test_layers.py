"""The rules of the architecture that the import linter cannot see."""

import ast

from gpuyard.components import addons
from gpuyard.config import targets
from support.paths import ROOT

# Keys that are also words of Kubernetes, Helm, a record or JSON output. And `up` runs a sandbox.
COMMON_WORDS = {"charts", "gpu", "kind", "sandbox", "teams", "volumes"}


def nodes_in(folder, kind):
    for file in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, kind):
                yield str(file.relative_to(ROOT)), node


def test_the_command_line_names_no_add_on_or_target():
    keys = {name for kind in addons.every() for name in (kind.key, kind.section) if name}
    names = (keys | {*targets.NAMES}) - COMMON_WORDS
    assert [(file, node.value) for file, node in nodes_in("cli", ast.Constant) if node.value in names] == []


def test_only_targets_and_the_source_of_charts_ask_whether_this_is_a_plan():
    askers = [file for file, node in nodes_in("components", ast.Attribute) if node.attr == "planning"]
    assert askers == ["components/cluster.py", "components/helm/charts.py"]
