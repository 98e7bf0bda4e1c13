"""The JSON Schema of a stack file, for editors."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core.core_schema import ModelSchema

from . import targets
from .descriptions import descriptions
from .problems import NAMESPACE
from .stack import SECTIONS, Stack

CLUSTER, POOLS = f"{NAMESPACE}:cluster", f"{NAMESPACE}:pools"


class _Described(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> dict[str, Any]:
        described, model = super().model_schema(schema), schema["cls"]
        for name, text in descriptions(model).items():
            if field := model.model_fields.get(name):
                described["properties"][field.alias or name]["description"] = text
        return described


def stack_schema() -> dict[str, Any]:
    clusters = {name: targets.settings_model(name) for name in targets.NAMES}
    models: list[type[BaseModel]] = [Stack, *clusters.values()]
    models += [model.pool_model for model in clusters.values()]
    refs, schema = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)], schema_generator=_Described
    )
    definitions = schema["$defs"]
    sections = definitions.pop("Stack")["properties"]
    properties = {f"{NAMESPACE}:{key}": sections[key] for key in SECTIONS}
    properties[CLUSTER] = {"required": ["target"], "properties": {"target": {"enum": list(clusters)}}}
    properties[POOLS] = {"type": "object"}
    by_target = [
        {
            "if": {"properties": {CLUSTER: {"properties": {"target": {"const": name}}}}},
            "then": {
                "properties": {
                    CLUSTER: refs[model, "validation"],
                    POOLS: {"additionalProperties": refs[model.pool_model, "validation"]},
                }
            },
        }
        for name, model in clusters.items()
    ]
    config = {
        "type": "object",
        "required": [CLUSTER, POOLS],
        "properties": properties,
        "patternProperties": {f"^(?!{NAMESPACE}:)": {}},
        "additionalProperties": False,
        "allOf": by_target,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A gpuyard stack file",
        "type": "object",
        "required": ["config"],
        "properties": {"config": config},
        "$defs": definitions,
    }
