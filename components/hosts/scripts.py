"""The files in `shell/`, put together as commands."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

Values = Mapping[str, object]


@cache
def script(*parts: str) -> str:
    """The parts as one script, without comments, since the state holds a copy for every host."""
    text = "".join(files(__package__).joinpath("shell", f"{part}.sh").read_text() for part in parts)
    return re.sub(r"(?m)^ *(#.*)?\n", "", text) + 'main "$@"\n'


def assignments(values: Values) -> list[str]:
    """The values as shell assignments. True is "1"; false and None are empty."""
    texts = {
        name: "1" if value is True else "" if value is None or value is False else value
        for name, value in values.items()
    }
    return [f"{name}={shlex.quote(str(text))}" for name, text in sorted(texts.items())]


def command(name: str, text: str | None, values: Values) -> str:
    """A command line, which may hold no secret: errors show it. With no text, the script is on stdin."""
    code = '"$(cat)"' if text is None else shlex.quote(text)
    return " ".join(["bash -c", code, f"gpuyard-{name}", *assignments(values)])
