"""This repository in GitHub's REST API, with nothing to install."""

import json
import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

PAGE = 100


def call(method: str, path: str, body: dict[str, str] | None = None) -> Any:
    request = Request(
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}",
        data=json.dumps(body).encode() if body else None,
        headers={
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {os.environ['GITHUB_TOKEN']}",
            "Content-Type": "application/json",
        },
        method=method,
    )
    with urlopen(request, timeout=60) as response:
        return json.loads(response.read() or "null")


def every(path: str, **query: str) -> Iterator[Any]:
    for page in count(1):
        items = call("GET", f"{path}?{urlencode({**query, 'per_page': PAGE, 'page': page})}")
        yield from items
        if len(items) < PAGE:
            return
