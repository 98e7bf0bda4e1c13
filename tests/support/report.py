"""Reports on edits to a stack, and the command line that prints them."""

import io
import json
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from copy import deepcopy
from functools import cache

import pytest
import yaml

from gpuyard.cli.main import main
from gpuyard.cli.report.markdown import ALL_CLEAR, markdown
from gpuyard.cli.report.report import Report, offline_report
from gpuyard.components.changes.offline import offline_diff
from gpuyard.components.changes.preview import FLAGS, read_preview
from gpuyard.components.stack_plan import plan_file
from gpuyard.config import load_file, parse
from gpuyard.config.files import read_file

from .paths import GPUYARD, ROOT
from .stacks import planned

GONE = object()
STATEFUL_CHART = ROOT / "tests/support/stand_ins/stateful_chart"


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


def planned_once(config):
    return _planned(json.dumps(config))


def report_on(old, new):
    before, after = planned_once(old), planned_once(new)
    return Report("test", offline_diff(before, after), after[0], before[0], after[1].warnings)


def operations(diff):
    return sorted((str(c.op), c.resource.type.rpartition(":")[2], c.resource.name) for c in diff.changed)


def write_stack(file, config):
    keyed = {key if ":" in key else f"gpuyard:{key}": value for key, value in config.items()}
    file.write_text(yaml.safe_dump({"config": keyed}))
    return file


def gpuyard(*args, **run_args):
    return subprocess.run([GPUYARD, *args], capture_output=True, text=True, timeout=900, **run_args)


def in_process(*args):
    """Like `gpuyard`, without the seconds that a new process spends on imports."""
    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr("sys.argv", ["gpuyard", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
    return subprocess.CompletedProcess(args, ended.value.code, out.getvalue(), err.getvalue())


def real_hazards(project):
    """The top of the report on a real preview of the project's next `up`, as (kind, sentence)."""
    diff = read_preview(project.run("preview", *FLAGS).stdout)
    report = Report("test", diff, load_file(project.local.file), None, [])
    markdown(report)
    return [(str(hazard.kind), str(hazard)) for hazard in report.hazards]


def report_on_files(old, new):
    return offline_report(plan_file(old, named=True, version_of=new), plan_file(new, named=True))


def verdict(report):
    """By kind, all that the report says. Notices are there too."""
    said = {}
    for hazard in report.hazards:
        said[str(hazard.kind)] = f"{said.get(hazard.kind, '')} {hazard}".strip()
    return said


def assert_verdict(report, expected):
    """Exactly these kinds, each with this text in it. Notices may be left out."""
    said = verdict(report)
    assert said.keys() - {"notice"} == expected.keys() - {"notice"}, said
    assert all(text in said.get(kind, "") for kind, text in expected.items()), said
    assert not (report.destroys and ALL_CLEAR in markdown(report))
