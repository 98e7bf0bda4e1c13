"""The stack's schema, its loading, and every version pin. Nothing here creates a resource."""

from .files import load_file
from .parsing import parse
from .problems import Problem, StackError
from .stack import Stack

__all__ = ["Problem", "Stack", "StackError", "load_file", "parse"]
