"""The files in `shell/`, put together as commands."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

Values = Mapping[str, object]


@cache
def script(*parts: str) -> str:
    """Comments are left out, since the state holds a copy for every host."""
    text = "".join(files(__package__).joinpath("shell", f"{part}.sh").read_text() for part in parts)
    return re.sub(r"(?m)^ *(#.*)?\n", "", text) + 'main "$@"\n'


def assignments(values: Values) -> list[str]:
    """True is "1"; false and None are empty, as the shell likes them."""
    texts = {
        name: "1" if value is True else "" if value is None or value is False else value
        for name, value in values.items()
    }
    return [f"{name}={shlex.quote(str(text))}" for name, text in sorted(texts.items())]


def command(name: str, text: str | None, values: Values) -> str:
    """Nothing in it may be secret: it shows in process lists and errors. With no text, that is on stdin."""
    code = '"$(cat)"' if text is None else shlex.quote(text)
    return " ".join(["bash -c", code, f"gpuyard-{name}", *assignments(values)])
