"""Users' text in sentences and in Markdown, where it stays text."""

import re
from collections.abc import Iterable

MAX_LISTED = 10
MAX_LINE = 300

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")


def one_line(text: str, limit: int = MAX_LINE) -> str:
    """The text, cut short, with no line break, escape sequence or change of direction in it."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:limit])
    return shown if len(text) <= limit and len(shown) <= limit else f"{shown[:limit]}..."


def code(text: str) -> str:
    text = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def prose(sentence: str) -> str:
    """A sentence of ours as Markdown. Its code spans stay, and nothing else in it is markup or a mention."""
    text = one_line(" ".join(sentence.split()), 4000)
    parts, end = [], 0
    for span in _CODE_SPAN.finditer(text):
        parts += [_escaped(text[end : span.start()]), span[0]]
        end = span.end()
    return "".join([*parts, _escaped(text[end:])])


def _escaped(text: str) -> str:
    words = re.split(r"([\w.+-]*@[\w./-]*\w)", text)
    return "".join(
        code(word) if index % 2 else re.sub(r"[\\`*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", word)
        for index, word in enumerate(words)
    )


def listed(names: Iterable[str]) -> str:
    unique = sorted(set(names))
    shown = [code(name) for name in unique[:MAX_LISTED]]
    if len(unique) > MAX_LISTED:
        shown.append(f"{len(unique) - MAX_LISTED} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float | None) -> str:
    return "no price" if amount is None else f"${amount:,.2f}"
