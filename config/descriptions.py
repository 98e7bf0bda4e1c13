"""The docstrings under a model's fields.

Pydantic can read them itself, but only as each class is made, which would slow every run for the sake of
the schema and the reference.
"""

import ast
import inspect
from itertools import pairwise

from pydantic import BaseModel


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """By field name, with those that the model inherits."""
    found: dict[str, str] = {}
    for parent in reversed(model.__bases__):
        if issubclass(parent, BaseModel) and parent is not BaseModel:
            found |= descriptions(parent)
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    for field, after in pairwise(definition.body):
        match field, after:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
