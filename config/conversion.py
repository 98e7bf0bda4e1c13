"""From YAML nodes to config values, as Pulumi reads them. What YAML would silently change is a problem."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from .base import SECRET_PLACEHOLDER, SWITCH_WORDS
from .credentials import is_secret
from .documents import MAX_DEPTH, TOO_DEEP, Document, Entry, entries, line_of, unreadable
from .problems import NAMESPACE, KeyPath, Problem, StackError

# Anchors let a small file stand for a huge one.
MAX_VALUES = 200_000
MAX_TEXT = 4 << 20


def _spellings(words: dict[str, Any]) -> dict[str, Any]:
    return {spelt: value for word, value in words.items() for spelt in (word, word.title(), word.upper())}


# Pulumi reads YAML 1.2, where `yes`, `off` and `1:30` are text. Helm and PyYAML's own constructors read 1.1.
_WORDS = _spellings({"true": True, "false": False, "null": None, "~": None, "": None})
_HELM_WORDS = _spellings(SWITCH_WORDS)
# Where Kubernetes takes only text, so that a boolean could not be meant.
_TEXT_ONLY = re.compile(r"(?i)env(vars)?$|labels$|annotations$|selector$|args$|command$|^tolerations$")
_TAGS = "tag:yaml.org,2002:"
# Numbers and dates, which Pulumi hands on in a spelling of its own.
_REWRITTEN = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F_]+|0[oObB][0-7_]+|(\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*+)([eE][-+]?\d+)?|\.(?i:inf|nan))"
    r"|\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?\S*)?"
)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_PLAIN_KEY = re.compile(r"true|false|-?(0|[1-9]\d{0,14})|-?(0|[1-9]\d{0,5})\.\d*[1-9]")


@dataclass
class Converter:
    document: Document
    problems: list[Problem] = field(default_factory=list)
    # Each `secure:` value, as the file has it.
    ciphertexts: dict[KeyPath, str] = field(default_factory=dict)
    # The nodes that a gpuyard key holds, itself or through an alias.
    used: set[yaml.Node] = field(default_factory=set)
    _open: set[yaml.Node] = field(default_factory=set)
    _values: int = 0
    _text: int = 0

    def convert(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count(node, path)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
        if node in self._open:
            raise unreadable(self.document.path, "An anchor is used inside itself. Move that use out of it.")
        if len(self._open) >= MAX_DEPTH - 1:
            raise unreadable(self.document.path, TOO_DEEP)
        self._open.add(node)
        if isinstance(node, yaml.SequenceNode):
            value: Any = [self.convert(item, (*path, index)) for index, item in enumerate(node.value)]
        else:
            value = self._mapping(node, path)
        self._open.remove(node)
        if (
            path
            and isinstance(value, dict)
            and value.keys() == {"secure"}
            and isinstance(value["secure"], str)
        ):
            self.ciphertexts[path] = value["secure"]
            return SECRET_PLACEHOLDER
        return value

    def _count(self, node: yaml.Node, path: KeyPath) -> None:
        self._values += 1
        self._text += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        self._text += sum(len(key.value) for key, _ in entries(node))
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            limit = f"The limit is {MAX_VALUES} values and {MAX_TEXT >> 20} MiB of text. Use fewer anchors."
            raise StackError([Problem(path[:1], limit)])
        if _is_ours(path):
            self.used.add(node)

    def _mapping(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        before: Entry | None = None
        for key_node, value_node in entries(node):
            key = key_node.value
            if not isinstance(key_node, yaml.ScalarNode):
                self._fail(path, f"Line {line_of(key_node)} has a key that is not text. Quote it.")
            elif key == "<<" and not key_node.style:
                merged = self._merged(value_node, path) | merged
            elif key in own:
                self._fail((*path, key), f"Given again on line {line_of(key_node)}. Keep one.")
            elif slip := path and self._slip(node, (key_node, value_node), before, path):
                self._fail(path, slip)
                continue
            else:
                own[key] = self.convert(value_node, (*path, key))
            before = key_node, value_node
        return merged | own

    def _slip(self, node: yaml.Node, entry: Entry, before: Entry | None, path: KeyPath) -> str | None:
        """What is wrong with a key that the user did not mean as one, or that Pulumi would respell."""
        (key, value), line = entry, line_of(entry[0])
        if not isinstance(key, yaml.ScalarNode) or key.style or key.tag == f"{_TAGS}str":
            return None
        if section := re.fullmatch(rf"{NAMESPACE}:\w+", key.value):
            return f"`{section[0]}` on line {line} is indented too far. Put it right below `config:`."
        if not _is_ours(path):
            return None
        if getattr(node, "flow_style", False) and _is_blank(value) and not self.document.has_colon(key):
            if before and _is_plain(before[1]) and before[1].end_mark.column + 1 == key.start_mark.column:
                return _split_at_comma(before, key)
            if name := re.match(r"[\w./-]*(?=[:=])", key.value):
                return f"Line {line} needs a colon and a space after `{name[0]}`."
            if before and _is_plain(before[1]):
                return _split_at_comma(before, key)
        if (key.value in _WORDS or _REWRITTEN.fullmatch(key.value)) and not _PLAIN_KEY.fullmatch(key.value):
            return f"YAML would not keep a key on line {line} as it is spelt. Quote it."
        return None

    def _merged(self, node: yaml.Node, path: KeyPath) -> dict[str, Any]:
        """What `<<` brings in. Of several maps the first wins."""
        sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
        merged: dict[str, Any] = {}
        for source in sources:
            if isinstance(value := self.convert(source, path), dict):
                merged = value | merged
            else:
                self._fail((*path, "<<"), "Only a map can be merged. Name a map's anchor.")
        return merged

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text: str = node.value
        tag = node.tag.removeprefix(_TAGS)
        if tag not in ("plain", "str") and (node.style or tag not in ("int", "float", "bool", "null")):
            if _is_ours(path):
                cure = f"YAML reads the `!` on line {line_of(node)} as a tag. Remove it, or quote the value."
                self._fail(path, cure)
            return text
        if node.style or tag == "str":
            return text
        if text in _WORDS:
            return _WORDS[text]
        if text in _HELM_WORDS and _is_helm_switch(path):
            return _HELM_WORDS[text]
        # In Helm values nothing tells a number from a version, and 1.30 is not 1.3.
        lossy = "values" in path and re.fullmatch(r"\d+\.\d+0", text)
        if _PLAIN_NUMBER.fullmatch(text) and not lossy:
            return float(text) if "." in text else int(text)
        if _REWRITTEN.fullmatch(text) and _is_ours(path):
            cure = (
                f"YAML would not keep line {line_of(node)} as it is spelt. Quote it, or write plain digits."
            )
            self._fail(path, cure)
        return text

    def _fail(self, path: KeyPath, message: str) -> None:
        self.problems.append(Problem(path, message))


def _is_ours(path: KeyPath) -> bool:
    return bool(path) and str(path[0]).startswith(f"{NAMESPACE}:")


def _is_helm_switch(path: KeyPath) -> bool:
    if not (_is_ours(path) and "values" in path[:-1]):
        return False
    inside = [part for part in path[path.index("values") + 1 :] if isinstance(part, str)]
    holders = inside[-2:] if isinstance(path[-1], int) else inside[-2:-1]
    return path[-1] != "value" and not any(map(_TEXT_ONLY.search, holders))


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value != ""


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value == ""


def _split_at_comma(before: Entry, rest: yaml.Node) -> str:
    name = before[0].value
    hidden = is_secret(name, {}) or name == "value" or not re.fullmatch(r"[\w.-]{1,20}", rest.value)
    shown = "the rest" if hidden else f"`{rest.value}`"
    return f"On line {line_of(rest)} a comma ends `{name}`, and makes {shown} a key. Quote the whole value."
