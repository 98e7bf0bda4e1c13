"""Read the user's own manifests, before anything is started."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from ...components.kube import Object

MAX_FILE_BYTES = 4 << 20
SUFFIXES = (".yaml", ".yml", ".json")


class BadManifest(Exception):
    pass


def read_manifests(paths: Sequence[Path]) -> list[Object]:
    """Namespaces come first, and whatever else a pod may need comes before the objects that have pods."""
    objects = [obj for path in paths for file in _files(path) for obj in _objects(file)]
    return sorted(objects, key=lambda obj: (obj["kind"] != "Namespace", "containers" in json.dumps(obj)))


def _files(path: Path) -> list[Path]:
    files = sorted(file for file in path.iterdir() if file.suffix in SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise BadManifest(f"{path} has no {', '.join(SUFFIXES)} file.")
    return files


def _objects(file: Path) -> Iterator[Object]:
    documents = [document for document in _documents(file) if document is not None]
    if not documents:
        raise BadManifest(f"{file} is empty.")
    for number, document in enumerate(documents, 1):
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        for obj in (document.get("items") or []) if is_list else [document]:
            if not _is_object(obj):
                raise BadManifest(f"Document {number} of {file} needs apiVersion, kind and metadata.name.")
            yield obj


def _documents(file: Path) -> list[Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise BadManifest(f"{file}: The limit is {MAX_FILE_BYTES >> 20} MiB. Give the workloads alone.")
        # By way of JSON, as the API server would get it: dates become text, and so do keys.
        return list(json.loads(json.dumps(list(yaml.safe_load_all(content)), default=str)))
    except OSError as error:
        raise BadManifest(f"{file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadManifest(f"Line {line} of {file} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        raise BadManifest(f"{file} is not plain YAML in UTF-8. Render templates first.") from None


def _is_object(obj: Any) -> bool:
    if not isinstance(obj, dict) or not isinstance(obj.get("metadata"), dict):
        return False
    name = obj["metadata"].get("name") or obj["metadata"].get("generateName")
    return all(isinstance(part, str) and part for part in (obj.get("apiVersion"), obj.get("kind"), name))
