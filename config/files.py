"""Read a `Pulumi.<stack>.yaml` as Pulumi does, and refuse what YAML would silently change."""

import re
from dataclasses import dataclass, field
from itertools import accumulate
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
_NEEDS_CONFIG = "It needs one `config:` line, with the gpuyard keys indented below it."
# What a web page or an editor leaves in a file, unseen.
_PASTED = {
    b"```": "Remove the lines with ```, which are Markdown.",
    "\N{NO-BREAK SPACE}".encode(): "It, or the line above, has a no-break space. Type a plain one.",
    b"\t": "Indent with spaces, not tabs.",
}
_TEXT_TAG = "tag:yaml.org,2002:str"
# Numbers and dates, which Pulumi hands on in a spelling of its own.
_REWRITTEN = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F_]+|0[oObB][0-7_]+|(\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*+)([eE][-+]?\d+)?|\.(?i:inf|nan))"
    r"|\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?\S*)?"
)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


class _Loader(yaml.CBaseLoader):
    """It leaves plain scalars untagged, so that an explicit `!!str` can be told from a guess."""

    DEFAULT_SCALAR_TAG = "plain"  # type: ignore[misc]


@dataclass
class StackFile:
    config: dict[str, Any] = field(default_factory=dict)
    secrets: list[KeyPath] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _values: int = 0

    def convert(self, node: yaml.Node, path: KeyPath) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise StackError([Problem(path[:1], f"The limit is {MAX_VALUES} values. Use fewer anchors.")])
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
            if key == "<<" and not key_node.style:
                merged = self._merged(value_node, path) | merged
            elif key in own:
                self.problems.append(Problem((*path, key), f"Given again on line {line}. Keep one."))
            else:
                own[key] = self.convert(value_node, (*path, key))
        return merged | own

    def _merged(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        """What `<<` brings in. Of several maps the first wins."""
        sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
        merged: dict[str, Any] = {}
        for source in sources:
            if isinstance(value := self.convert(source, path), dict):
                merged = value | merged
            else:
                self.problems.append(Problem((*path, "<<"), "Only a map can be merged. Name a map's anchor."))
        return merged

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text: str = node.value
        if node.style or node.tag == _TEXT_TAG:
            return text
        if text in _WORDS:
            return _WORDS[text]
        # In Helm values nothing tells a number from a version, and 1.30 is not 1.3.
        lossy = "values" in path and re.fullmatch(r"\d+\.\d+0", text)
        if _PLAIN_NUMBER.fullmatch(text) and not lossy:
            return float(text) if "." in text else int(text)
        if _REWRITTEN.fullmatch(text) and str(path[0]).startswith(f"{NAMESPACE}:"):
            line = node.start_mark.line + 1
            cure = f"YAML would not keep line {line} as it is spelt. Quote it, or write plain digits."
            self.problems.append(Problem(path, cure))
        return text


def read_file(path: Path, *, may_lack_config: bool = False) -> StackFile:
    """A stack's config may also come from Pulumi.yaml or an environment, and its file then has none."""
    config_node = _config_node(path)
    file = StackFile()
    if config_node is None:
        if may_lack_config:
            return file
        raise _unreadable(path, _NEEDS_CONFIG)
    try:
        file.config = file.convert(config_node, ())
    except RecursionError:
        raise _unreadable(path, "An anchor is used inside itself. Move that use out of it.") from None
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
    return parse(file.config, secrets=file.secrets, found=file.problems, folder=Path(path).parent)


def _config_node(path: Path) -> yaml.MappingNode | None:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise _unreadable(path, f"The limit is {MAX_FILE_BYTES >> 20} MiB. Split it into several stacks.")
        if _too_deep(content):
            raise _unreadable(path, f"The limit is {MAX_DEPTH} levels of nesting. Check its brackets.")
        root = yaml.compose(content, Loader=_Loader)
    except OSError as error:
        raise _unreadable(path, f"{error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = b"".join(content.splitlines()[max(line - 2, 0) : line])
        cure = next((cure for sign, cure in _PASTED.items() if sign in near), "Check its quotes and indent.")
        raise _unreadable(path, f"Line {line} is not valid YAML: {error.problem}. {cure}") from None
    except yaml.YAMLError:
        raise _unreadable(path, "It is not UTF-8 text. Save it as UTF-8.") from None
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    found = [value for key, value in entries if key.value == "config"]
    if len(found) > 1:
        raise _unreadable(path, _NEEDS_CONFIG)
    for key, _ in entries:
        if str(key.value).startswith(f"{NAMESPACE}:"):
            raise _unreadable(path, f"`{key.value}` is outside `config:`. Indent it.")
    return found[0] if found and isinstance(found[0], yaml.MappingNode) else None


def _too_deep(content: bytes) -> bool:
    """Asked first, because the parser's C code would run out of stack."""
    steps = (
        isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        for event in yaml.parse(content, Loader=_Loader)
    )
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _unreadable(path: Path, message: str) -> StackError:
    return StackError([Problem((), f"{path}: {message}")])
