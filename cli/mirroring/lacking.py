"""`doctor`: which images and downloads the stack's mirrors lack, as seen from this machine."""

import json
import re
import subprocess
import tempfile
from base64 import b64encode
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from urllib.parse import urlsplit

import requests

from ...components.artifacts import Download
from ...components.checks import Check, Concern, Skipped, listed
from ...components.machine.places import write_private
from ...components.machine.programs import program
from ...components.preflight import Needs
from ...config import Stack
from ...config.hosts.sources import Registry
from ...config.pins.programs import SKOPEO
from ...config.problems import Failure

ANSWER_SECONDS = 30
# Any other error, such as an unknown authority, says nothing of the image.
_ABSENT = re.compile(r"(?i)reading manifest .*(manifest unknown|name unknown|not found|StatusCode: 404)")


def checks(needs: Needs) -> Iterator[Check]:
    registries: Mapping[str, Registry] = getattr(needs.stack.cluster, "registries", {})
    if any(registry.mirrors for registry in registries.values()):
        from ...components.images import images_of

        # A plan changes the whole process's mode, so it cannot run beside other checks.
        found = images_of(needs.stack)
        yield Check(
            "mirrored images", partial(lacking_images, None if found.failures else found.names, registries)
        )
    copies = [
        url for each in needs.artifacts if isinstance(each, Download) and (url := _copy(needs.stack, each))
    ]
    if copies:
        yield Check("mirrored downloads", partial(lacking_files, copies))


def _copy(stack: Stack, download: Download) -> str | None:
    """The address of a file in the stack's own copy, if it names one."""
    section, *keys = download.key.split(".")
    base = reduce(getitem, keys, stack.section(section).model_dump(by_alias=True, warnings=False))
    return f"{base}/{download.path}" if download.path and not download.url.startswith(f"{base}/") else None


def lacking_files(urls: list[str]) -> str:
    def fault(url: str) -> str | None:
        try:
            with requests.get(url, stream=True, timeout=ANSWER_SECONDS) as answer:
                return None if answer.ok else f"{url}: {answer.status_code} {answer.reason}"
        except requests.RequestException as error:
            raise Concern(f"{url} does not answer this machine ({type(error).__name__}).") from None

    if faults := list(filter(None, map(fault, urls))):
        raise Failure(
            f"{len(faults)} of {len(urls)} are missing. See `gpuyard mirror --for`.\n{listed(faults)}"
        )
    return f"all {len(urls)} are there"


def lacking_images(names: list[str] | None, registries: Mapping[str, Registry]) -> str:
    """An image that is missing fails the check only where nodes may not go to its own registry."""
    if names is None:
        raise Skipped("the list of images needs every chart")
    rules = {name: registries.get(name.partition("/")[0], Registry()) for name in names}
    default = registries.get("*", Registry())
    mirrors = {name: found for name, rule in rules.items() if (found := rule.mirrors or default.mirrors)}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(8) as threads:
        skopeo = _Skopeo(Path(scratch), registries)
        present = threads.map(lambda name: any(skopeo.has(url, name) for url in mirrors[name]), mirrors)
        missing = [name for name, there in zip(mirrors, present, strict=True) if not there]
    if missing:
        fault = "\n".join(
            [f"{len(missing)} of {len(mirrors)} are missing. See `gpuyard mirror --for`.", *missing]
        )
        raise Concern(fault) if default.fallback else Failure(fault)
    return f"all {len(mirrors)} are there"


class _Skopeo:
    """skopeo, with the logins and authorities that the nodes have."""

    def __init__(self, folder: Path, registries: Mapping[str, Registry]) -> None:
        self._program, self._folder = program(SKOPEO), folder
        logins = {
            name: {"auth": b64encode(f"{each.username}:{each.password.get_secret_value()}".encode()).decode()}
            for name, each in registries.items()
            if each.password
        }
        write_private(folder / "auth.json", json.dumps({"auths": logins}))
        (folder / "ca.crt").write_text("\n".join(each.ca for each in registries.values() if each.ca))
        (folder / "registries.conf").touch()

    def has(self, mirror: str, image: str) -> bool:
        # skopeo takes a digest or a tag, and not both.
        url, path = urlsplit(mirror), re.sub(r":[\w.-]+@", "@", image.partition("/")[2])
        # As in containerd, a mirror with a path has its `/v2` in that path.
        name = f"{url.netloc}{url.path.removeprefix('/v2')}/{path}"
        options = [f"--authfile={self._folder}/auth.json", f"--cert-dir={self._folder}"]
        options.append(f"--tls-verify={str(url.scheme == 'https').lower()}")
        own = [f"--command-timeout={ANSWER_SECONDS}s", f"--registries-conf={self._folder}/registries.conf"]
        command = [str(self._program), *own, "inspect", "--raw", *options, f"docker://{name}"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode and not _ABSENT.search(result.stderr):
            raise Concern(
                f"{url.netloc} does not tell this machine what it has: {result.stderr.strip()[-300:]}"
            )
        return not result.returncode
