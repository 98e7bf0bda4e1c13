"""Reports on edits to a stack, and the command line that prints them."""

import json
import subprocess
from copy import deepcopy
from functools import cache

import yaml

from gpuyard.cli.report.markdown import markdown
from gpuyard.cli.report.report import Report
from gpuyard.components.changes.offline import offline_diff
from gpuyard.components.changes.preview import FLAGS, read_preview
from gpuyard.config import load_file, parse
from gpuyard.config.files import read_file

from .paths import GPUYARD
from .stacks import planned

GONE = object()


def config_of(file):
    return {key.removeprefix("gpuyard:"): value for key, value in read_file(file).config.items()}


def edited(config, changes):
    """A copy with each dotted key set, or removed where its value is `GONE`."""
    config = deepcopy(config)
    for dotted, value in changes.items():
        *parents, last = dotted.split(".")
        holder = config
        for key in parents:
            holder = holder.setdefault(key, {})
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value
    return config


@cache
def _planned(text):
    stack = parse(json.loads(text))
    return stack, planned(stack).plan


def report_on(old, new):
    before, after = _planned(json.dumps(old)), _planned(json.dumps(new))
    return Report("test", offline_diff(before, after), after[0], before[0], after[1].warnings)


def operations(diff):
    return sorted((str(c.op), c.resource.type.rpartition(":")[2], c.resource.name) for c in diff.changed)


def write_stack(file, config):
    keyed = {key if ":" in key else f"gpuyard:{key}": value for key, value in config.items()}
    file.write_text(yaml.safe_dump({"config": keyed}))
    return file


def gpuyard(*args, **run_args):
    return subprocess.run([GPUYARD, *args], capture_output=True, text=True, timeout=900, **run_args)


def real_hazards(project):
    """The top of the report on a real preview of the project's next `up`, as (kind, sentence)."""
    diff = read_preview(project.run("preview", *FLAGS).stdout)
    report = Report("test", diff, load_file(project.local.file), None, [])
    markdown(report)
    return [(str(hazard.kind), str(hazard)) for hazard in report.hazards]
