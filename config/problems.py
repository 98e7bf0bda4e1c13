"""What is wrong with a stack, in a form that a user can act on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

NAMESPACE = "gpuyard"
MAX_SHOWN = 100

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """One fault. Its message gives the cure, and never repeats a value that might be a secret."""

    path: KeyPath
    message: str
    # Other sections that the verdict rests on. While one of them is invalid it is not reported.
    uses: tuple[str, ...] = ()

    def __str__(self) -> str:
        from .credentials import hide_text

        path = tuple(hide_text(part) if isinstance(part, str) else part for part in self.path)
        return f"{key_name(path)}: {self.message}" if path else self.message


class StackError(Exception):
    """Every problem of a stack, raised before any resource exists."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        count = len(self.problems)
        lines = [f"The stack has {count} problem{'s' if count > 1 else ''}:"]
        lines += [f"  - {problem}" for problem in self.problems[:MAX_SHOWN]]
        if count > MAX_SHOWN:
            lines.append(f"  and {count - MAX_SHOWN} more")
        super().__init__("\n".join(lines))


class Failure(Exception):
    """Something outside the stack file went wrong. The message is whole, so no traceback is shown."""


def key_name(path: KeyPath) -> str:
    """Spell a path as `pulumi config set --path` takes it."""
    head, *rest = path
    name = str(head) if ":" in str(head) else f"{NAMESPACE}:{head}"
    for part in rest:
        if isinstance(part, int):
            name += f"[{part}]"
        else:
            name += f'["{part}"]' if "." in part else f".{part}"
    return name


def closest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold()[:80], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, choices: Sequence[str]) -> str:
    match = closest(word, choices)
    if match:
        return f"Did you mean `{match}`?"
    return f"Use one of: {', '.join(choices)}."
