"""Follow a visitor without a session from Kubeflow's gateway to the page that asks for a password."""

import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import urljoin, urlsplit

import requests

from ....config.problems import Failure
from ...checks import Check, Skipped
from ...deployed import Deployed
from ...kube import Object
from ...kube.forwarding import REQUEST_SECONDS, loopback_session

MAX_HOPS = 10
# oauth2-proxy answers 403 with a button that leads here.
START_PATH = "/oauth2/start"
_PASSWORD_FIELD = re.compile(r"""<input[^>]+type=["']?password""")
# Upstream's manifests make these, without gpuyard's label.
NAMESPACES = ("auth", "kubeflow", "kubeflow-system", "oauth2-proxy")


def checks(deployed: Deployed) -> Iterator[Check]:
    if "kubeflow" in deployed.endpoints:
        yield Check("Kubeflow login", partial(login_page, deployed))


def is_platform(deployed: Deployed, pod: Object) -> bool | None:
    return ("kubeflow" in deployed.endpoints and pod["metadata"]["namespace"] in NAMESPACES) or None


def login_page(stack: Deployed) -> str:
    if stack.simulated:
        raise Skipped("no page is served on a sandbox")
    endpoint = stack.endpoints["kubeflow"]
    with stack.forwarded(endpoint) as forward:
        return follow(forward.url, urlsplit(stack.public_url("kubeflow") or endpoint["url"]).netloc)


def follow(gateway: str, host: str) -> str:
    """Where a visitor ends up. `host` is users' name for the gateway, and no other host is visited."""
    path = "/"
    with loopback_session() as session:
        for _ in range(MAX_HOPS):
            answer = _get(session, gateway, host, path)
            if answer.is_redirect:
                target = urlsplit(urljoin(f"http://{host}{path}", answer.headers["Location"]))
                if target.netloc != host:
                    return f"visitors are sent to {target.hostname} to sign in"
                path = target._replace(scheme="", netloc="").geturl()
            elif answer.status_code in (200, 401, 403) and START_PATH in answer.text and path != START_PATH:
                path = START_PATH
            else:
                return _judge(answer, urlsplit(path).path)
    raise Failure(f"The login goes round in circles, through {urlsplit(path).path}. {_logs_of(path)}")


def _get(session: requests.Session, gateway: str, host: str, path: str) -> requests.Response:
    headers = {"Host": host, "Accept": "text/html"}
    try:
        return session.get(gateway + path, headers=headers, allow_redirects=False, timeout=REQUEST_SECONDS)
    except requests.RequestException as error:
        raise Failure(
            f"The gateway does not answer ({type(error).__name__}). See `kubectl -n istio-system get pods`."
        ) from None


def _judge(answer: requests.Response, path: str) -> str:
    if answer.status_code == 200 and _PASSWORD_FIELD.search(answer.text):
        return f"{path} asks for a password"
    if answer.status_code == 200 and path.startswith("/dex/") and "/dex/auth/" in answer.text:
        return f"{path} offers the ways to sign in"
    if answer.status_code == 200 and path == "/":
        raise Failure(
            "The gateway serves its page with no login. Run `pulumi up --refresh` to put oauth2-proxy back."
        )
    raise Failure(f"{path} answered {answer.status_code} where a login was due. {_logs_of(path)}")


def _logs_of(path: str) -> str:
    namespace = "auth" if path.startswith("/dex/") else "oauth2-proxy"
    return f"See `kubectl -n {namespace} get pods`, and their logs."
