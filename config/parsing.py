"""From Pulumi config to a `Stack`, or to every problem at once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import SecretStr, TypeAdapter, ValidationError

from . import outside, targets
from .base import Name
from .cluster_settings import ClusterSettings
from .explain import explain, type_at
from .problems import NAMESPACE, KeyPath, Problem, StackError, closest, did_you_mean
from .stack import SECTIONS, Stack

MAX_POOLS = 100

# Free-form maps whose whole content stays secret when their section holds a secret.
_SECRET_MAPS = {"values", "env"}
_INVALID: Any = object()


def parse(
    config: Mapping[str, Any],
    *,
    secrets: Iterable[KeyPath] = (),
    found: Iterable[Problem] = (),
    folder: Path = Path(),
    addons: Iterable[Any] = (),
) -> Stack:
    """Check a stack's config, and raise `StackError` with all that is wrong.

    A key is `pools` or `gpuyard:pools`; those of other namespaces, such as `aws:region`, are kept for the
    target. `secrets` are the paths of secret values, as deep as they are known. `found` are problems that
    the caller met while reading, to be reported with the rest. `folder` has the modules that
    `gpuyard:addons` names, and `addons` are more add-ons whose sections the config may have.
    """
    reader = _Reader(problems=list(found))
    named = reader.import_addons(config.get(f"{NAMESPACE}:addons") or config.get("addons") or (), folder)
    models = reader.section_models([*named, *addons])
    sections, providers = reader.split(config, [*SECTIONS, *models])
    secret_paths = [(str(head).removeprefix(f"{NAMESPACE}:"), *rest) for head, *rest in secrets]
    fields: dict[str, Any] = {}
    for key in [key for key in SECTIONS if key in sections and key not in ("cluster", "pools", "addons")]:
        fields[SECTIONS[key]] = reader.read(_section_type(key), sections[key], (key,))
    own = {key: reader.read(kind, sections.get(key, {}), (key,)) for key, kind in models.items()}
    model = reader.target_model(sections.get("cluster"))
    if model is None:
        raise StackError(reader.problems)
    fields["cluster"] = reader.read(model, sections["cluster"], ("cluster",))
    fields["pools"] = reader.read_pools(model, sections.get("pools"))
    if fields["cluster"] is _INVALID:
        fields["cluster"] = model.model_construct(target=str(sections["cluster"]["target"]))
    stack = Stack.model_construct(
        **{name: value for name, value in fields.items() if value is not _INVALID},
        addons=tuple(f"{kind.__module__}:{kind.__name__}" for kind in named),
        outside_addons=tuple(named),
        outside_sections={key: value for key, value in own.items() if value is not _INVALID},
        providers=providers,
        secret_sections=frozenset(str(path[0]) for path in secret_paths),
    )
    reader.problems += _misplaced_secrets(model, secret_paths, models)
    # What failed was left at its default above, so that the checks across sections can still run.
    reader.problems += filter(reader.stands, stack.problems())
    if reader.problems:
        raise StackError(reader.problems)
    return stack


@dataclass
class _Reader:
    problems: list[Problem]
    invalid: set[KeyPath] = field(default_factory=set)

    def import_addons(self, given: Any, folder: Path) -> list[Any]:
        """The classes that are named. Without them, their sections would all pass for unknown keys."""
        names, found = self.read(_section_type("addons"), given, ("addons",)), []
        for index, name in enumerate(() if names is _INVALID else names):
            try:
                found.append(outside.load(name, folder))
            except ValueError as error:
                self.fail(("addons", index), str(error))
        if self.invalid:
            raise StackError(self.problems)
        return found

    def section_models(self, addons: list[Any]) -> dict[str, Any]:
        models: dict[str, Any] = {}
        for kind in (kind for kind in addons if kind.settings_model):
            key = kind.section or kind.key
            if key in SECTIONS or models.setdefault(key, kind.settings_model) is not kind.settings_model:
                self.fail(("addons",), f"{kind.__name__}'s section `{key}` is taken. Choose another.")
        return models

    def split(self, config: Mapping[str, Any], known: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        sections, providers = {}, {}
        for full_key, value in config.items():
            namespace, _, key = full_key.rpartition(":")
            if namespace not in ("", NAMESPACE):
                providers[full_key] = value
                if closest(namespace, [NAMESPACE]) and key in known:
                    self.fail((full_key,), f"Unknown key. Did you mean `{NAMESPACE}:{key}`?")
                    self.invalid.add((key,))
            elif key not in known:
                self.fail((key,), f"Unknown key. {did_you_mean(key, known)}")
                self.invalid.add((closest(key, known) or key,))
            elif value not in (None, ""):
                sections[key] = value
        return sections, providers

    def fail(self, path: KeyPath, message: str) -> None:
        self.problems.append(Problem(path, message))
        self.invalid.add(path)

    def read(self, annotation: Any, value: Any, path: KeyPath) -> Any:
        try:
            return _adapter(annotation).validate_python(value)
        except ValidationError as error:
            self.problems += explain(error, annotation, path)
            self.invalid.add(path)
            return _INVALID

    def target_model(self, cluster: Any) -> type[ClusterSettings] | None:
        target = cluster.get("target") if isinstance(cluster, Mapping) else None
        name = str(target or "").strip().lower()
        if name in targets.NAMES:
            return targets.settings_model(name)
        fault = "Not a target." if target else "This key is required."
        self.fail(("cluster", "target"), f"{fault} {did_you_mean(name, targets.NAMES)}")
        return None

    def read_pools(self, model: type[ClusterSettings], given: Any) -> dict[str, Any]:
        if not isinstance(given or {}, Mapping):
            self.fail(("pools",), "Write a map from each pool's name to its settings: `cpu: {count: 1}`.")
            return {}
        if len(given or {}) > MAX_POOLS:
            self.fail(("pools",), f"The limit is {MAX_POOLS} pools. Split them over several stacks.")
            return {}
        pools = {}
        for key, value in (given or {}).items():
            name = self.read(Name, str(key), ("pools", str(key)))
            pool = self.read(model.pool_model, value, ("pools", str(key)))
            if _INVALID not in (name, pool):
                pools[name] = pool
        return pools

    def stands(self, problem: Problem) -> bool:
        """Whether a verdict rests only on parts that were read whole."""
        grounds = [problem.path[:2] if problem.path[0] == "pools" else problem.path[:1]]
        grounds += [(section,) for section in problem.uses]
        return not any(
            ground[: len(path)] == path or path[: len(ground)] == ground
            for ground in grounds
            for path in self.invalid
        )


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def _section_type(key: str) -> Any:
    info = Stack.model_fields[SECTIONS[key]]
    return Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation


def _misplaced_secrets(
    model: type[ClusterSettings], paths: list[KeyPath], outside_models: dict[str, Any]
) -> Iterator[Problem]:
    """Most settings end up in plain state, so a secret there would not stay one."""
    roots = {key: _section_type(key) for key in SECTIONS} | outside_models
    roots |= {"cluster": model, "pools": dict[str, model.pool_model]}  # type: ignore[name-defined]
    for path in paths:
        section, *rest = path
        if section not in roots or not (rest or section == "mirror") or _SECRET_MAPS.intersection(rest):
            continue
        if type_at(roots[str(section)], tuple(rest)) not in (SecretStr, None):
            yield Problem(path, "This setting is stored in plain text. Set it again without `--secret`.")
