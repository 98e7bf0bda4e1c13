"""A YAML file as nodes, within limits, or a message that quotes none of its text."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import yaml

from .problems import Problem, StackError

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 64
TOO_DEEP = f"The limit is {MAX_DEPTH} levels of nesting. Check its brackets and anchors."

# What a web page or an editor leaves in a file, unseen.
_PASTED = {
    b"```": "Remove the lines with ```, which are Markdown.",
    "\N{NO-BREAK SPACE}".encode(): "It, or the line above, has a no-break space. Type a plain one.",
    b"\t": "Indent with spaces, not tabs.",
    b"<<<<<<<": "Finish the merge: the file has git's conflict markers.",
    b"---": "Pulumi reads one document. Remove the `---`.",
}

Entry = tuple[yaml.Node, yaml.Node]


class _Loader(yaml.CBaseLoader):
    """It leaves plain scalars untagged, so that an explicit `!!str` can be told from a guess."""

    DEFAULT_SCALAR_TAG = "plain"  # type: ignore[misc]


@dataclass(frozen=True)
class Document:
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise unreadable(path, f"{error.strerror}.") from None
        if len(content) > MAX_FILE_BYTES:
            raise unreadable(path, f"The limit is {MAX_FILE_BYTES >> 20} MiB. Split it into several stacks.")
        return cls(path, content)

    @cached_property
    def root(self) -> yaml.Node | None:
        try:
            if self._too_deep():
                raise unreadable(self.path, TOO_DEEP)
            root: yaml.Node | None = yaml.compose(self.content, Loader=_Loader)
        except yaml.MarkedYAMLError as error:
            # Its own text quotes the line, which may hold a secret.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            near = b"".join(self.content.splitlines()[max(line - 2, 0) : line])
            cures = (cure for sign, cure in _PASTED.items() if sign in near)
            cure = next(cures, "Check its quotes and indent.")
            raise unreadable(self.path, f"Line {line} is not valid YAML: {error.problem}. {cure}") from None
        except yaml.YAMLError as error:
            if "control characters" in str(error):
                raise unreadable(self.path, "It has a control character. Save it as plain UTF-8.") from None
            raise unreadable(self.path, "It is not UTF-8 text. Save it as UTF-8.") from None
        return root

    def has_colon(self, key: yaml.Node) -> bool:
        """Whether a colon follows a key, as in `{a: }` and not in `{a}`."""
        return (key.end_mark.line, key.end_mark.column) in self._colons

    @cached_property
    def _colons(self) -> set[tuple[int, int]]:
        pairs = pairwise(yaml.scan(self.content, Loader=_Loader))
        ends = (token.end_mark for token, after in pairs if isinstance(after, yaml.ValueToken))
        return {(end.line, end.column) for end in ends}

    def _too_deep(self) -> bool:
        """Asked first, because the parser's C code would run out of stack."""
        steps = (
            isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            for event in yaml.parse(self.content, Loader=_Loader)
        )
        return any(depth > MAX_DEPTH for depth in accumulate(steps))


def entries(node: yaml.Node | None) -> list[Entry]:
    """A map's keys and values. Any other node has none."""
    return node.value if isinstance(node, yaml.MappingNode) else []


def child(node: yaml.Node | None, key: str) -> yaml.Node | None:
    return next((value for name, value in entries(node) if name.value == key), None)


def text_of(node: yaml.Node | None) -> str:
    """A scalar's text. Any other node has none."""
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def unreadable(path: Path, message: str) -> StackError:
    return StackError([Problem((), f"{path}: {message}")])
