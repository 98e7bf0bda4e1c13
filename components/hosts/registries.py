"""Registries and the proxy, as containerd and k3s read them."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, urlsplit

import yaml

from ...config.hosts.cluster import HostCluster
from ...config.hosts.sources import Registry

Registries = Mapping[str, Registry]

CA_FOLDER = "/etc/gpuyard/ca"
# Where Docker Hub really is. containerd looks logins up by this name.
_SERVERS = {"docker.io": "registry-1.docker.io"}


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()


def _files(contents: Mapping[str, str]) -> str:
    return "\n".join(f"{name} {_base64(text)}" for name, text in sorted(contents.items()))


def _logins(registries: Registries) -> dict[str, dict[str, str]]:
    return {
        _SERVERS.get(name, name): {
            "username": registry.username,
            "password": registry.password.get_secret_value(),
        }
        for name, registry in sorted(registries.items())
        if registry.username and registry.password
    }


def authorities(registries: Registries) -> str:
    return _files({f"{name}.crt": registry.ca for name, registry in registries.items() if registry.ca})


def falls_back(registries: Registries) -> bool:
    """Whether a registry itself is tried after its mirrors."""
    return "*" not in registries or registries["*"].fallback


def _mirrors(registries: Registries, name: str) -> tuple[str, ...]:
    """A registry's own mirrors, or else those of `*`, which runtimes skip where it has any setting."""
    if registries[name].mirrors or "*" not in registries or _is_mirror(registries, name):
        return registries[name].mirrors
    return registries["*"].mirrors


def _is_mirror(registries: Registries, name: str) -> bool:
    return any(urlsplit(mirror).netloc == name for entry in registries.values() for mirror in entry.mirrors)


def k3s_registries(registries: Registries) -> str:
    """k3s's registries.yaml."""
    mirrors = {
        name: {"endpoint": list(found)} for name in registries if (found := _mirrors(registries, name))
    }
    # k3s always falls back to a registry that has a login or an authority.
    used = {
        name: entry
        for name, entry in registries.items()
        if falls_back(registries) or _is_mirror(registries, name)
    }
    configs: dict[str, dict[str, object]] = {name: {"auth": login} for name, login in _logins(used).items()}
    for name, registry in used.items():
        if registry.ca:
            configs.setdefault(name, {})["tls"] = {"ca_file": f"{CA_FOLDER}/{name}.crt"}
    return yaml.safe_dump({"mirrors": mirrors, "configs": configs})


def containerd_logins(registries: Registries) -> str:
    """The logins, as tables of containerd's config. TOML's strings are JSON's."""
    return "".join(
        f'\n[plugins."io.containerd.grpc.v1.cri".registry.configs."{name}".auth]\n'
        + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in login.items())
        for name, login in _logins(registries).items()
    )


def containerd_hosts(registries: Registries) -> str:
    """A hosts.toml for each registry that has a mirror or an authority of its own."""

    def trust(name: str) -> list[str]:
        return [f'ca = "{CA_FOLDER}/{name}.crt"'] if name in registries and registries[name].ca else []

    def endpoint(mirror: str) -> Iterator[str]:
        yield 'capabilities = ["pull", "resolve"]'
        yield from trust(urlsplit(mirror).netloc)
        if urlsplit(mirror).path:
            # As in k3s, a mirror with a path has its `/v2` in that path.
            yield "override_path = true"

    def hosts(name: str) -> Iterator[str]:
        mirrors = list(_mirrors(registries, name) if registries[name].ca else registries[name].mirrors)
        if mirrors and not falls_back(registries):
            # The server is tried last, and is the registry itself unless one is named.
            last = mirrors.pop()
            yield from (f'server = "{last}"', *endpoint(last))
        else:
            yield from trust(name)
        for mirror in mirrors:
            yield from (f'[host."{mirror}"]', *endpoint(mirror))

    texts = {"_default" if name == "*" else name: "\n".join(hosts(name)) for name in registries}
    return _files({name: text for name, text in texts.items() if text})


def proxy_values(settings: HostCluster) -> dict[str, str]:
    """The proxy and its exceptions. Nodes are not among those: the list would change with each new host."""
    if not settings.proxy:
        return {"PROXY": "", "NO_PROXY_FOR": ""}
    direct = ("localhost", "127.0.0.1", settings.pod_cidr, settings.service_cidr, ".svc", ".cluster.local")
    return {
        "PROXY": settings.proxy.url.get_secret_value(),
        "NO_PROXY_FOR": ",".join((*direct, *settings.proxy.no_proxy)),
    }


def proxy_environment(settings: HostCluster, prefix: str = "") -> str:
    """The proxy's variables, for containerd alone: the API server must reach kubelets directly."""
    url, direct = proxy_values(settings).values()
    names = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct} if url else {}
    return "\n".join(f'{prefix}{name}="{value}"' for name, value in names.items())


def secret_words(settings: HostCluster) -> list[str]:
    """What is struck from other programs' output before it is shown."""
    words = [login["password"] for login in _logins(settings.registries).values()]
    if settings.proxy and "@" in (url := settings.proxy.url.get_secret_value()):
        password = url.rpartition("@")[0].split(":", 2)[-1].lstrip("/")
        words += [password, unquote(password)]
    return words
