"""The files in `shell/`, put together as commands."""

import re
import shlex
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import deflate

Values = Mapping[str, object]

# Should it fail, bash would take the empty script for a success.
_UNPACK = "base64 -d | gzip -d || echo exit 1"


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


@cache
def packed(text: str) -> str:
    """A script at half of its size, as gzip in base64."""
    return b64encode(deflate.gzip_compress(text.encode(), 9)).decode()


def command(name: str, text: str | None, values: Values, *, pack: bool = False) -> str:
    """A command line, which may hold no secret: errors show it. With no text, stdin has it, `packed`."""
    if text is None:
        code = f'"$({_UNPACK})"'
    else:
        code = f'"$(echo {packed(text)} | {_UNPACK})"' if pack else shlex.quote(text)
    return " ".join(["bash -c", code, f"gpuyard-{name}", *assignments(values)])
