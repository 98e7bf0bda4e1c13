"""Read the user's own manifests as kubectl reads them, before anything is started."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from ...components.kube import Object
from ...components.workloads import kind_of

MAX_FILE_BYTES = 4 << 20
# Of one file, with each alias counted as what it stands for.
MAX_VALUES, MAX_DEPTH = 1_000_000, 100
SUFFIXES = (".yaml", ".yml", ".json")
STDIN = Path("-")
# What `kubectl get -o yaml` leaves in metadata, and no new object may have.
_EXPORTED = ("resourceVersion", "uid", "managedFields")
_SOURCES = ("kustomization", "Chart", "values")


class BadManifest(Exception):
    pass


class _Loader(yaml.CSafeLoader):
    """Dates, `=` and numbers in base 60 stay text, as they do for kubectl."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_text = tag.endswith((":timestamp", ":value")) or (
            tag.endswith((":int", ":float")) and ":" in value
        )
        return self.DEFAULT_SCALAR_TAG if is_text else tag


def read_manifests(paths: Sequence[Path], namespace: str = "default") -> list[Object]:
    """The objects in their files' order, each with a name and a namespace. Of two alike, the later counts."""
    objects, numbers = {}, count(1)
    for path in paths:
        found = [obj for file in _files(path) for obj in _objects(file)]
        if not found:
            raise BadManifest(f"{path} is empty.")
        for obj in found:
            meta = obj["metadata"] = {
                key: value for key, value in obj["metadata"].items() if key not in _EXPORTED
            }
            meta["name"] = meta.get("name") or f"{meta['generateName']}{next(numbers):05}"
            meta["namespace"] = meta.get("namespace") or namespace
            objects[kind_of(obj), meta["namespace"], meta["name"]] = obj
    return list(objects.values())


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix in SUFFIXES and file.is_file())
    if not files:
        raise BadManifest(f"{path} has no {', '.join(SUFFIXES)} file.")
    return files


def _objects(file: Path) -> Iterator[Object]:
    for number, document in enumerate(filter(None, _documents(file)), 1):
        for obj in _items(document):
            if not _is_object(obj):
                cure = " Give what kustomize or Helm makes of it." if file.stem in _SOURCES else ""
                needs = "needs apiVersion, kind and metadata.name, as text"
                raise BadManifest(f"Document {number} of {file} {needs}.{cure}")
            yield obj


def _items(document: Any) -> Iterator[Any]:
    is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List")
    if not is_list or not isinstance(document.get("items", [] if document["kind"] == "List" else None), list):
        yield document
        return
    for item in document.get("items", []):
        # The items of a PodList need not say what they are.
        implied = {"apiVersion": document.get("apiVersion"), "kind": document["kind"].removesuffix("List")}
        yield from _items(implied | item if isinstance(item, dict) else item)


def _documents(file: Path) -> list[Any]:
    try:
        with sys.stdin.buffer if file == STDIN else file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise BadManifest(f"{file}: The limit is {MAX_FILE_BYTES >> 20} MiB. Give the workloads alone.")
        _check_depth(content)
        return list(_as_json(list(yaml.load_all(content, _Loader)), count()))
    except OSError as error:
        raise BadManifest(f"{file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadManifest(f"Line {line} of {file} is not valid YAML: {error.problem}.") from None
    except OverflowError:
        limits = f"The limit is {MAX_VALUES:,} values, {MAX_DEPTH} deep"
        raise BadManifest(f"{file}: {limits}. Give the workloads alone.") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        raise BadManifest(f"{file} is not plain YAML in UTF-8. Render templates first.") from None


def _check_depth(content: bytes) -> None:
    """libyaml would overflow the process's stack."""
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise OverflowError


def _as_json(value: Any, seen: Iterator[int]) -> Any:
    """A copy with text for keys, and without the keys that have no value, which the API server ignores."""
    if next(seen) > MAX_VALUES:
        raise OverflowError
    if isinstance(value, list):
        return [_as_json(item, seen) for item in value]
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else json.dumps(key): _as_json(item, seen)
            for key, item in value.items()
            if item is not None
        }
    if value is not None and not isinstance(value, str | int | float):
        raise TypeError
    return value


def _is_object(obj: Any) -> bool:
    if not isinstance(obj, dict) or not isinstance(meta := obj.get("metadata"), dict):
        return False
    name = meta.get("name") or meta.get("generateName")
    parts = (obj.get("apiVersion"), obj.get("kind"), name, meta.get("namespace") or "default")
    return all(isinstance(part, str) and part for part in parts)
