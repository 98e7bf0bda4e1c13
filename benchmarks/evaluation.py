"""How long the program takes to evaluate a stack, and to refuse one."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from support.paths import GPUYARD, STACKS

from .measuring import ROOT, Figure, Sample, at_most, sample, side_by_side, under

# The product's path under `pulumi up`, with a recording monitor in place of the engine.
EVALUATE = """
import json, sys
from gpuyard.components.program import deploy
from gpuyard.components.planning import record
from gpuyard.config import load_file
stack = load_file(sys.argv[1])
plan = record(lambda: deploy(stack))
if len(sys.argv) > 2:
    loaded = [name for name, module in list(sys.modules.items()) if type(module) is type(sys)]
    census = {
        "modules": [name for name in loaded if name.startswith("pulumi")],
        "types": [resource.type for resource in plan.resources],
        "bytes": len(json.dumps([(resource.inputs, resource.depends_on) for resource in plan.resources])),
    }
    json.dump(census, open(sys.argv[2], "w"))
"""

BARE = """
import importlib, json, sys
import pulumi
census = json.load(open(sys.argv[1]))
for name in census["modules"]:
    importlib.import_module(name)
class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args): return args.name, {}
    def call(self, args): return {}
pulumi.runtime.set_mocks(Mocks(), preview=True)
@pulumi.runtime.test
def program():
    for index, kind in enumerate(census["types"]):
        pulumi.CustomResource(kind, str(index), {"name": str(index)})
program()
"""


def platform(scratch: Path) -> Iterator[Figure]:
    stack, census = STACKS / "eks-platform.yaml", scratch / "census.json"
    count = len(_census(stack, census)["types"])
    ours, bare = side_by_side(lambda: _evaluate(stack), lambda: sample([sys.executable, "-c", BARE, census]))
    yield at_most(f"Evaluating eks-platform.yaml ({count} resources)", ours.seconds, bare.seconds, "s", 1.25)
    yield under("Its memory", ours.megabytes, bare.megabytes, "MB", 350)


def hosts(scratch: Path) -> Iterator[Figure]:
    files = [_hosts_stack(scratch, count) for count in (500, 50)]
    many, few = side_by_side(lambda: _evaluate(files[0]), lambda: _evaluate(files[1]))
    sizes = [_census(file, scratch / "census.json")["bytes"] / 1e6 for file in files]
    yield at_most("Evaluating 500 hosts, against 50", many.seconds, few.seconds, "s", 10)
    yield at_most("Their memory", many.megabytes, few.megabytes, "MB", 10)
    yield at_most("Their inputs and dependencies in the state", sizes[0], sizes[1], "MB", 10)
    yield under("State for each host", (sizes[0] - sizes[1]) * 1000 / 450, None, "kB", 12)


def most_hosts(scratch: Path) -> Iterator[Figure]:
    few, most = (sample([GPUYARD, "plan", _hosts_stack(scratch, count)]) for count in (200, 2000))
    yield at_most("Planning 2,000 hosts, against 200: CPU time", most.cpu_seconds, few.cpu_seconds, "s", 12)
    yield under("Its memory", most.megabytes, few.megabytes, "MB", 700)


def error(scratch: Path) -> Iterator[Figure]:
    config = yaml.safe_load((STACKS / "eks-platform.yaml").read_text())["config"]
    config["gpuyard:ray"] = {"enable": True}
    file = scratch / "wrong.yaml"
    file.write_text(yaml.safe_dump({"config": config}))
    handed = {key: value if isinstance(value, str) else json.dumps(value) for key, value in config.items()}
    program, plan, bare = side_by_side(
        lambda: sample([sys.executable, ROOT / "__main__.py"], 1, env={"PULUMI_CONFIG": json.dumps(handed)}),
        lambda: sample([GPUYARD, "plan", file], 2),
        lambda: sample([sys.executable, "-c", "import pulumi"]),
    )
    yield at_most("Reporting an error, the program", program.seconds, bare.seconds, "s", 2)
    yield at_most("Reporting an error, `gpuyard plan`", plan.seconds, bare.seconds, "s", 2)


def _evaluate(stack: Path) -> Sample:
    return sample([sys.executable, "-c", EVALUATE, stack])


def _census(stack: Path, output: Path) -> dict[str, Any]:
    subprocess.run([sys.executable, "-c", EVALUATE, stack, output], check=True)
    return json.loads(output.read_text())


def _hosts_stack(scratch: Path, count: int) -> Path:
    addresses = [f"host-{index}.example.com" for index in range(count)]
    pools = {
        "control": {"role": "server", "hosts": addresses[:1]},
        "gpu": {"gpu": {}, "hosts": addresses[1:]},
    }
    cluster = {
        "target": "k3s",
        "podCidr": "10.128.0.0/12",
        "ssh": {"user": "ubuntu", "privateKeyPath": "key"},
    }
    file = scratch / f"hosts-{count}.yaml"
    file.write_text(yaml.safe_dump({"config": {"gpuyard:cluster": cluster, "gpuyard:pools": pools}}))
    return file
