"""The configuration reference, as Markdown made from the models."""

import json
from collections.abc import Container, Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from . import targets
from .base import ChartSettings
from .cluster_settings import ClusterSettings
from .descriptions import descriptions
from .explain import bare
from .pool_settings import PoolSettings
from .problems import NAMESPACE
from .stack import SECTIONS, Stack

_HEAD = """\
# Configuration reference

Write each key under `config:` with the prefix `gpuyard:`, as [stack files](stack-files.md) shows.
`gpuyard schema --markdown` prints this page.
"""
_CHART = "[chart](#every-chart)"
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "text", SecretStr: "secret"}
# A section of the stack with no more rows than this gets no table of its own.
_FEW_ROWS = 3


def reference() -> str:
    every = [*_rows(ClusterSettings, "cluster."), *_rows(PoolSettings, "pools.<name>.")]
    charts = _table("Every chart", _rows(ChartSettings), "Each key of the type *chart* takes these too.")
    return "\n".join([_HEAD, _table("Every target", every), *_targets(), charts, *_sections()])


def _targets() -> Iterator[str]:
    """Each target's own keys, and then once each the keys that several share."""
    takers: dict[str, tuple[str, ...]] = {}
    for name in targets.NAMES:
        cluster = targets.settings_model(name)
        for row in (
            *_rows(cluster, "cluster.", ClusterSettings.model_fields),
            *_rows(cluster.pool_model, "pools.<name>.", PoolSettings.model_fields),
        ):
            takers[row] = (*takers.get(row, ()), name)
    shared = sorted({names for names in takers.values() if len(names) > 1})

    def rows_of(names: tuple[str, ...]) -> list[str]:
        return [row for row in takers if takers[row] == names]

    for name in targets.NAMES:
        links = [_link_to_shared(names, name) for names in shared if name in names]
        note = f"It also takes the keys that it shares {'; '.join(links)}." if links else ""
        yield _table(f"Target `{name}`", rows_of((name,)), note)
    for names in shared:
        yield _table(_shared_by(names), rows_of(names))


def _sections() -> Iterator[str]:
    others = []
    for key, name in SECTIONS.items():
        if key not in ("cluster", "pools"):
            rows = list(_rows(Stack, skip=Stack.model_fields.keys() - {name}))
            if len(rows) > _FEW_ROWS:
                yield _table(f"`{NAMESPACE}:{key}`", rows)
            else:
                others += rows
    yield _table("Other sections", others)


def _listed(names: tuple[str, ...]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _shared_by(names: tuple[str, ...]) -> str:
    return f"Shared by {_listed(names)}"


def _link_to_shared(names: tuple[str, ...], own: str) -> str:
    anchor = _shared_by(names).lower().replace(",", "").replace(" ", "-")
    return f"[with {_listed(tuple(name for name in names if name != own))}](#{anchor})"


def _table(title: str, rows: Iterable[str], note: str = "") -> str:
    table = "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows, ""])
    return "\n\n".join(filter(None, [f"## {title}", note, table]))


def _rows(model: type[BaseModel], prefix: str = "", skip: Container[str] = ()) -> Iterator[str]:
    meanings = descriptions(model)
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        key, kind = prefix + (field.alias or name), bare(field.annotation)
        inner, suffix = _element(kind)
        nested = isinstance(inner, type) and issubclass(inner, BaseModel)
        meaning = " ".join(meanings.get(name, "").split()).replace("|", "\\|")
        if nested and issubclass(inner, ChartSettings):
            yield f"| `{key}{suffix}` | {_CHART} |  | {meaning} |"
            yield from _rows(inner, f"{key}{suffix}.", ChartSettings.model_fields)
            continue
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
