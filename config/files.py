"""A stack's config, read from `Pulumi.<stack>.yaml` and `Pulumi.yaml` as Pulumi reads them."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from .base import SECRET_PLACEHOLDER, SWITCH_WORDS
from .conversion import Converter
from .documents import Document, child, entries, line_of, text_of, unreadable
from .parsing import parse
from .problems import NAMESPACE, KeyPath, Problem
from .project import Project
from .slips import misplaced_keys
from .stack import Stack

_NEEDS_CONFIG = "It needs one `config:` line, with the gpuyard keys indented below it."
_substitutes: dict[Path, "StackFile"] = {}


@dataclass
class StackFile:
    # The keys that have a prefix: gpuyard's, providers' and the project's.
    config: dict[str, Any] = field(default_factory=dict)
    secrets: list[KeyPath] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The keys without a prefix, which are for the user's own program.
    own: dict[str, Any] = field(default_factory=dict)
    # Each `secure:` value as the file has it, and the Pulumi ESC environments that the file names.
    ciphertexts: dict[KeyPath, str] = field(default_factory=dict)
    environment: Any = None
    project: Project | None = None
    folder: Path = Path()

    def stack(self) -> Stack:
        """The checked stack. Raises `StackError`."""
        stack = parse(self.config, secrets=self.secrets, found=self.problems, folder=self.folder)
        sealed = tuple(path for path in self.secrets if _at(self.config, path) == SECRET_PLACEHOLDER)
        return stack.model_copy(update={"encrypted": sealed}) if sealed else stack

    def as_old(self) -> "StackFile":
        """The file without its budget, so that the edit that brings a stack within it can be reported."""
        return replace(
            self, config={key: value for key, value in self.config.items() if key != "gpuyard:budget"}
        )

    def as_run(self) -> "StackFile":
        """With the config that Pulumi gave this program: secrets decrypted, and environments merged in.

        The file still tells what that config cannot: which values are secret, and how each was spelt.
        """
        from pulumi.runtime import config as runtime

        given = runtime.get_config_env() | runtime.CONFIG.get()
        # In a project named gpuyard, Pulumi gives the user's own keys that prefix.
        own = {f"{NAMESPACE}:{key}" for key in self.own}
        config = {
            key: _as_spelt(structured(value), self.config.get(key, value))
            for key, value in given.items()
            if key in self.config or key not in own
        }
        keys = [key for key in config if runtime.is_config_secret(key)]
        secrets: list[KeyPath] = [(key,) for key in keys]
        secrets += [path for path in self.secrets if path[0] in keys]
        return replace(self, config=config, secrets=secrets)


def read_file(path: Path, *, may_lack_config: bool = False, project: Project | None = None) -> StackFile:
    """A stack file over its project's defaults. `project` counts for a file that lies in none."""
    if path.resolve() in _substitutes:
        return _substitutes[path.resolve()]
    document = Document.read(path)
    root, converter = document.root, Converter(document)
    found = [value for key, value in entries(root) if key.value == "config"]
    if len(found) > 1 or (found and not entries(found[0]) and found[0].value not in ("", [])):
        raise unreadable(path, _NEEDS_CONFIG)
    file = StackFile(project=Project.of(path) or project, ciphertexts=converter.ciphertexts)
    file.folder = file.project.program.parent if file.project else path.parent
    if (environment := child(root, "environment")) is not None:
        file.environment = Converter(document).convert(environment, ("environment",))
    values = converter.convert(found[0], ()) if found and entries(found[0]) else {}
    file.problems = [*converter.problems, *misplaced_keys(root, converter.used)]
    _add(file, values)
    _add_defaults(file)
    file.secrets = [path for path in file.ciphertexts if _at(file.config, path) == SECRET_PLACEHOLDER]
    if not (may_lack_config or file.config or file.problems):
        raise unreadable(path, _NEEDS_CONFIG)
    return file


def load_file(path: str | Path) -> Stack:
    """The stack in a file.

    Only Pulumi can decrypt its secrets. They have their real values in a program that runs on this very
    stack. Elsewhere they read as a placeholder, which `Platform` plans and refuses to deploy.
    """
    file = read_file(Path(path))
    if file.secrets and _is_running(Path(path), file):
        given = file.as_run().config
        opened = {key: given[key] for key in {str(path[0]) for path in file.secrets} if key in given}
        file = replace(file, config=file.config | opened)
    return file.stack()


def has_file(path: Path) -> bool:
    return path.exists() or path.resolve() in _substitutes


@contextmanager
def substituted(path: Path, file: StackFile) -> Iterator[None]:
    """Have `path` read as another file, so that a program can be run on a stack's old version."""
    _substitutes[key := path.resolve()] = file
    try:
        yield
    finally:
        del _substitutes[key]


def structured(value: Any) -> Any:
    """The map or list that a text holds as JSON, which is how Pulumi hands them over. Else the value."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _add(file: StackFile, values: dict[str, Any]) -> None:
    for spelt, value in values.items():
        key = spelt.replace(":config:", ":", 1)
        if ":" not in key:
            file.own[key] = value
        elif not re.fullmatch(r"[^:]*:[^:]*", key):
            cure = "A key has one colon, after its prefix. Put a space before its value."
            file.problems.append(Problem((":".join(key.split(":")[:2]),), cure))
        elif key.startswith(f"{NAMESPACE}:") and isinstance(value, int | float):
            file.config[key] = json.dumps(value)
        elif isinstance(value, str) and value != structured(value):
            inner = Document(Path(key), json.dumps(structured(value), ensure_ascii=False).encode())
            file.config[key] = structured(value) if inner.root else value
        else:
            file.config[key] = value


def _add_defaults(file: StackFile) -> None:
    """A key of Pulumi.yaml counts where the stack lacks it. Pulumi does not merge the two."""
    if file.project is None:
        return
    document, defaults = file.project.document, {}
    converter = Converter(document)
    for key_node, node in entries(child(document.root, "config")):
        key = text_of(key_node)
        value = child(node, "value") or child(node, "default") if isinstance(node, yaml.MappingNode) else node
        if key in file.config or key in file.own:
            continue
        if value is not None:
            defaults[key] = converter.convert(value, (key,))
        elif key.startswith(f"{NAMESPACE}:") and file.project.name != NAMESPACE:
            cure = f"Put what follows line {line_of(key_node)} below `value:`."
            converter.problems.append(Problem((key,), cure))
    where = f"(In {document.path.name}.)"
    file.problems += [Problem(each.path, f"{each.message} {where}") for each in converter.problems]
    _add(file, defaults)


def _is_running(path: Path, file: StackFile) -> bool:
    """Whether this process is a Pulumi program, on the stack of this file."""
    pulumi = sys.modules.get("pulumi")
    if pulumi is None or file.project is None or file.project.name != pulumi.get_project():
        return False
    return file.project.stack_file(pulumi.get_stack()).resolve() == path.resolve()


def _at(value: Any, path: KeyPath) -> Any:
    with suppress(LookupError, TypeError):
        for part in path:
            value = value[part]
        return value


def _as_spelt(value: Any, in_file: Any) -> Any:
    """A value as the file has it. Pulumi hands over 1.0 as 1, Helm's `no` as text, and null as no text."""
    if isinstance(value, dict) and isinstance(in_file, dict):
        return {key: _as_spelt(item, in_file.get(key, item)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(in_file, list) and len(value) == len(in_file):
        return list(map(_as_spelt, value, in_file))
    if isinstance(in_file, bool) and isinstance(value, str):
        return in_file if SWITCH_WORDS.get(value.lower()) == in_file else value
    same = (isinstance(in_file, float) and in_file == value) or (in_file is None and value == "")
    return in_file if same else value
