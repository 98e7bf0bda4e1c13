"""Read a `Pulumi.<stack>.yaml` as Pulumi does, and refuse what YAML would silently change."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .base import SECRET_PLACEHOLDER
from .parsing import parse
from .problems import NAMESPACE, KeyPath, Problem, StackError
from .stack import SECTIONS, Stack

MAX_FILE_BYTES = 1 << 20
# Anchors let a small file stand for a huge one.
MAX_VALUES = 200_000
MAX_DEPTH = 64

# Pulumi reads YAML 1.2, where `yes`, `off` and `1:30` are text. PyYAML's own constructors read 1.1.
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(0[xXoObB][0-9a-fA-F_]+|(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


@dataclass
class StackFile:
    config: dict[str, Any] = field(default_factory=dict)
    secrets: list[KeyPath] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _values: int = 0

    def convert(self, node: yaml.Node, path: KeyPath) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(path) > MAX_DEPTH:
            cure = f"The limits are {MAX_VALUES} values and {MAX_DEPTH} levels. Use fewer anchors."
            raise StackError([Problem(path[:1], cure)])
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = self._mapping(node, path)
            if mapping.keys() != {"secure"}:
                return mapping
            self.secrets.append(path)
            return SECRET_PLACEHOLDER
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, path)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                self.problems.append(Problem(path, f"Line {line} has a key that is not text. Quote it."))
                continue
            key = key_node.value
            value = self.convert(value_node, (*path, key))
            if key_node.tag == "tag:yaml.org,2002:merge":
                for source in value if isinstance(value, list) else [value]:
                    merged = source | merged if isinstance(source, dict) else merged
            elif key in own:
                self.problems.append(Problem((*path, key), f"Given again on line {line}. Keep one."))
            else:
                own[key] = value
        return merged | own

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text: str = node.value
        if node.style:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if not _NUMBER.fullmatch(text):
            return text
        if _PLAIN_NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        if path and str(path[0]).startswith(f"{NAMESPACE}:"):
            line = node.start_mark.line + 1
            cure = f"YAML would turn line {line} into another number. Quote it, or write plain digits."
            self.problems.append(Problem(path, cure))
        return text


def read_file(path: Path) -> StackFile:
    config_node = _config_node(path)
    file = StackFile()
    file.config = file.convert(config_node, ())
    for key in [key for key in file.config if ":" not in key]:
        # Pulumi files such a key under the project's name, where gpuyard may never see it.
        if key in SECTIONS:
            file.problems.append(Problem((key,), f"Write this key with its prefix: `{NAMESPACE}:{key}`."))
        else:
            del file.config[key]
    return file


def load_file(path: str | Path) -> Stack:
    """The stack in a file. Its secrets read as a placeholder, since only Pulumi can decrypt them."""
    file = read_file(Path(path))
    return parse(file.config, secrets=file.secrets, found=file.problems)


def _config_node(path: Path) -> yaml.MappingNode:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise _unreadable(path, f"The limit is {MAX_FILE_BYTES >> 20} MiB. Split it into several stacks.")
        root = yaml.compose(content, Loader=yaml.CSafeLoader)
    except OSError as error:
        raise _unreadable(path, f"{error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cure = "Check the quotes and brackets there, and indent with spaces, not tabs."
        raise _unreadable(path, f"Line {line} is not valid YAML: {error.problem}. {cure}") from None
    except yaml.YAMLError:
        raise _unreadable(path, "It is not UTF-8 text. Save it as UTF-8.") from None
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    found = [value for key, value in entries if key.value == "config"]
    if len(found) != 1 or not isinstance(found[0], yaml.MappingNode):
        raise _unreadable(path, "It needs one `config:` line, with the gpuyard keys indented below it.")
    for key, _ in entries:
        if str(key.value).startswith(f"{NAMESPACE}:"):
            raise _unreadable(path, f"`{key.value}` is outside `config:`. Indent it.")
    return found[0]


def _unreadable(path: Path, message: str) -> StackError:
    return StackError([Problem((), f"{path}: {message}")])
