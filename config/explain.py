"""Turn Pydantic's errors into problems that name the key and the cure."""

import re
from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .problems import KeyPath, Problem, closest, did_you_mean

_MAP = "Write a map here: `{{key: value}}`, or `key: value` lines indented below it."
_LIST = "Write a list here: `[first, second]`, or `- item` lines below it."
_WHOLE = "Write a whole number here, without a unit."
_CURES = {
    "missing": "This key is required. Add it.",
    "model_type": _MAP,
    "dict_type": _MAP,
    "tuple_type": _LIST,
    "list_type": _LIST,
    "bool_type": "Write true or false here.",
    "bool_parsing": "Write true or false here.",
    "int_type": _WHOLE,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "float_type": "Write a number here.",
    "float_parsing": "Write a number here, without a unit.",
    "greater_than": "Make it more than {gt}.",
    "greater_than_equal": "Make it {ge} or more.",
    "less_than_equal": "The limit is {le}. Lower it.",
    "too_long": "The limit is {max_length} entries. Remove some.",
    "too_short": "Give at least {min_length}.",
}


def explain(error: ValidationError, annotation: Any, base: KeyPath) -> Iterator[Problem]:
    for details in error.errors():
        location = tuple(part for part in details["loc"] if part != "[key]")
        # What follows the name in such a key is a value, and may be a secret.
        if details["type"] == "extra_forbidden" and (
            name := re.match(r"\w+(?=\s*[:=]|\s)", str(location[-1]))
        ):
            yield Problem((*base, *location[:-1], name[0]), "Put a colon and a space between key and value.")
        else:
            yield Problem((*base, *location), _message(details, annotation, location))


def _message(details: ErrorDetails, annotation: Any, location: KeyPath) -> str:
    kind, context, given = details["type"], details.get("ctx", {}), details["input"]
    if kind == "extra_forbidden":
        return _unknown_key(str(location[-1]), type_at(annotation, location[:-1]))
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", context["expected"])
        return f"Not a value it takes. {did_you_mean(str(given), choices)}"
    if kind == "string_type":
        if isinstance(given, int | float):
            return "YAML read this as a number or a boolean. Put it in quotes."
        return "Write one piece of text here."
    return _CURES[kind].format(**context) if kind in _CURES else f"{details['msg']}."


def _unknown_key(key: str, model: Any) -> str:
    known = keys_of(model)
    if not closest(key, known):
        for parent, annotation in known.items():
            if key in keys_of(bare(annotation)):
                return f"Unknown key here. Did you mean `{parent}.{key}`?"
    return f"Unknown key. {did_you_mean(key, sorted(known))}"


def keys_of(model: Any) -> dict[str, Any]:
    if isinstance(model, type) and issubclass(model, BaseModel):
        return {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    return {}


def bare(annotation: Any) -> Any:
    """The type without its validators and without `| None`."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def type_at(annotation: Any, path: KeyPath) -> Any:
    """The type that a key path leads to, or None where it leaves the schema."""
    current = bare(annotation)
    for part in path:
        if get_origin(current) is dict:
            current = bare(get_args(current)[1])
        elif get_origin(current) in (tuple, list):
            current = bare(get_args(current)[0])
        else:
            current = bare(keys_of(current).get(str(part)))
    return current
