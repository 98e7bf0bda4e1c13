"""The base of every model, and the value types that several of them share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from .problems import Problem

if TYPE_CHECKING:
    from .stack import Stack

# What a `secure:` value reads as when a file is loaded without the key that decrypts it.
SECRET_PLACEHOLDER = "[secret]"
# What Helm reads as a boolean in a values file, and Pulumi as text.
SWITCH_WORDS = {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}

_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_LABEL_PART = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: to_camel(name).replace("Gib", "GiB"),
        hide_input_in_errors=True,
        allow_inf_nan=False,
        # A stack uses few of the models, and building them all would double the start-up time.
        defer_build=True,
    )
    # The JSON type of a short form that one of its validators accepts.
    _also_written_as: ClassVar[str | None] = None

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        schema: dict[str, Any] = handler(core_schema)
        if cls._also_written_as:
            handler.resolve_ref_schema(schema)["type"] = ["object", cls._also_written_as]
        return schema

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        """A key with nothing after it is null in YAML, and an empty string once Pulumi has read it."""
        if data is None or data == "":
            return {}
        if isinstance(data, dict):
            known = {field.alias for field in cls.model_fields.values()}
            return {key: value for key, value in data.items() if key not in known or value not in (None, "")}
        return data


class Section(Model):
    """A top-level key of the stack. Its checks may look at the rest of the stack."""

    def problems(self, stack: Stack) -> Iterator[Problem]:
        yield from ()

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from ()


def matching(pattern: str, cure: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(cure)
        return text

    return AfterValidator(check)


def valid_url(url: str) -> str:
    """The text, unless it is an address that cannot be split into its parts."""
    try:
        _ = "://" in url and urlsplit(url).port
    except ValueError:
        raise ValueError(
            "Its IPv6 address or its port is not valid. Write it like https://[fd00::1]:443."
        ) from None
    return url


def _fold(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Write a number here, not true or false.")
    return value


def _as_text(value: Any) -> Any:
    """Undo YAML's reading of `true` and `8`. A decimal is refused, since 1.10 has become 1.1."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    return "" if value is None else value


def _as_secret(value: Any) -> Any:
    return _as_text(value) if isinstance(value, int) else value


def _switched(value: Any, key: str = "") -> Any:
    """Helm values with a boolean for each switch that is given as text. To a chart, any text means on."""
    if isinstance(value, dict):
        is_text = re.search(r"(?i)env(vars)?$|labels$|annotations$|selector$", key)
        return value if is_text else {name: _switched(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_switched, value))
    if isinstance(value, str) and re.fullmatch(r"enabled?|create|enable[A-Z]\w*|\w*[a-z]Enabled", key):
        return (SWITCH_WORDS | {"true": True, "false": False}).get(value.lower(), value)
    return value


# Put on a `Literal` of lower-case words, it accepts them in any letter case.
AnyCase = BeforeValidator(_fold)
Int = Annotated[int, BeforeValidator(_not_a_boolean)]
Number = Annotated[float, BeforeValidator(_not_a_boolean)]
Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "integer", "boolean"]})]
Secret = Annotated[
    SecretStr,
    BeforeValidator(_as_secret),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object", "required": ["secure"]}]}),
]
Name = Annotated[
    str,
    matching(
        rf"(?=.{{1,30}}$){_DNS_LABEL}",
        "Use at most 30 lower-case letters, digits and hyphens, with no hyphen first or last.",
    ),
]
Namespace = Annotated[
    str,
    matching(
        rf"(?=.{{1,63}}$){_DNS_LABEL}",
        "Use at most 63 lower-case letters, digits and hyphens, with no hyphen first or last.",
    ),
]
LabelKey = Annotated[
    str,
    matching(
        rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_LABEL_PART}",
        "Not a Kubernetes label key. Use up to 63 letters, digits, '-', '_' and '.', "
        "after an optional prefix such as example.com/.",
    ),
]
LabelValue = Annotated[
    Text,
    matching(
        f"({_LABEL_PART})?",
        "Not a Kubernetes label value. Use up to 63 letters, digits, '-', '_' and '.', "
        "with a letter or digit first and last.",
    ),
]
Labels = dict[LabelKey, LabelValue]
Image = Annotated[
    str,
    matching(
        r"([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?",
        "Not an image name. Write it like registry.example.com/team/image:tag.",
    ),
]
Version = Annotated[
    str, matching(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", 'Give one exact version in quotes, such as "1.7.0".')
]


class ChartSettings(Section):
    """What every add-on that is a Helm chart takes."""

    version: Version | None = None
    """The chart's version, in place of the pinned one."""
    values: Annotated[dict[str, JsonValue], AfterValidator(_switched)] = Field(default_factory=dict)
    """Helm values, merged over the ones that gpuyard sets. Maps merge; lists replace."""
