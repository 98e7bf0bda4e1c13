"""The configuration reference, as Markdown made from the models."""

import json
from collections.abc import Container, Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from . import targets
from .cluster_settings import ClusterSettings
from .descriptions import descriptions
from .explain import bare
from .pool_settings import PoolSettings
from .problems import NAMESPACE
from .stack import SECTIONS, Stack

_HEAD = """\
# Configuration reference

`gpuyard schema --markdown` writes this page. [Stack files](stack-files.md) has the rules and limits.
"""
_TYPES = {bool: "true or false", int: "whole number", float: "number", str: "text", SecretStr: "secret"}


def reference() -> str:
    parts = [_HEAD]
    parts += _table(f"`{NAMESPACE}:cluster` on every target", _rows(ClusterSettings))
    parts += _table(f"`{NAMESPACE}:pools.<name>` on every target", _rows(PoolSettings))
    for name in targets.NAMES:
        cluster = targets.settings_model(name)
        rows = [
            *_rows(cluster, "cluster.", ClusterSettings.model_fields),
            *_rows(cluster.pool_model, "pools.<name>.", PoolSettings.model_fields),
        ]
        parts += _table(f"Target `{name}`", iter(rows))
    for key, name in SECTIONS.items():
        if key not in ("cluster", "pools"):
            parts += _table(f"`{NAMESPACE}:{key}`", _rows(Stack, skip=Stack.model_fields.keys() - {name}))
    return "\n".join(parts)


def _table(title: str, rows: Iterator[str]) -> list[str]:
    return [f"## {title}\n", "| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows, ""]


def _rows(model: type[BaseModel], prefix: str = "", skip: Container[str] = ()) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        key, kind = prefix + (field.alias or name), bare(field.annotation)
        inner, suffix = _element(kind)
        nested = isinstance(inner, type) and issubclass(inner, BaseModel)
        meaning = " ".join(descriptions(model).get(name, "").split()).replace("|", "\\|")
        if meaning or not nested:
            yield f"| `{key}` | {_type_name(kind)} | {_default(field)} | {meaning} |"
        if nested:
            yield from _rows(inner, f"{key}{suffix}.")


def _element(kind: Any) -> tuple[Any, str]:
    """What a map or list holds, and how a key path steps into it."""
    if get_origin(kind) is dict:
        return bare(get_args(kind)[1]), ".<name>"
    if get_origin(kind) in (tuple, list):
        return bare(get_args(kind)[0]), "[]"
    return kind, ""


def _type_name(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if get_origin(kind) in (tuple, list):
        return "list"
    if get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return "map"
    return _TYPES.get(kind, "text")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, (), "") or isinstance(field.default, BaseModel):
        return ""
    return f"`{json.dumps(field.default, default=str)}`"
