"""Every name, argument, command and flag that a release promised is still there."""

import dataclasses
import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
import yaml

from gpuyard.cli.main import application

PROMISED = yaml.safe_load(Path(__file__).with_name("released_interface.yaml").read_bytes())
POSITIONAL = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.POSITIONAL_ONLY)


@pytest.fixture(scope="module")
def root():
    return typer.main.get_command(application())


@pytest.mark.parametrize(("name", "arguments"), PROMISED["names"].items(), ids=PROMISED["names"])
def test_a_released_name_takes_the_same_calls(name, arguments):
    found = resolve_name(name)
    if arguments is None:
        return
    signature = inspect.signature(found)
    positional = [key for key, each in signature.parameters.items() if each.kind in POSITIONAL]
    assert positional[: len(arguments["positional"])] == arguments["positional"]
    signature.bind(**dict.fromkeys(arguments["positional"] + arguments["keyword"]))
    signature.bind(**dict.fromkeys(arguments["required"]))


@pytest.mark.parametrize(("name", "fields"), PROMISED["fields"].items(), ids=PROMISED["fields"])
def test_a_released_record_keeps_its_fields(name, fields):
    kind = resolve_name(name)
    own = (
        [each.name for each in dataclasses.fields(kind)]
        if dataclasses.is_dataclass(kind)
        else kind.model_fields
    )
    assert {*fields} <= {*own, *dir(kind)}


@pytest.mark.parametrize(("name", "words"), PROMISED["commands"].items(), ids=PROMISED["commands"])
def test_a_released_command_keeps_its_flags_and_needs_no_new_one(root, name, words):
    parameters = (root if name == "gpuyard" else root.commands[name]).params
    assert {*words} <= {word for each in parameters for word in (*each.opts, *each.secondary_opts)}
    assert {each.opts[0] for each in parameters if each.required} <= {*words}
