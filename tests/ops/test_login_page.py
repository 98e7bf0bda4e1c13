"""The walk to Kubeflow's login, against stand-in pages."""

import pytest

from gpuyard.components.addons.kubeflow.checks import follow
from gpuyard.config.problems import Failure
from support.stand_ins.pod_servers import stand_in_kubeflow, web


def walk(changes, host="localhost:8080"):
    with web(stand_in_kubeflow(changes)) as gateway:
        return follow(f"http://127.0.0.1:{gateway.port}", host)


def redirect(location):
    return 302, "", {"Location": location}


def test_a_redirect_to_the_gateway_s_own_name_stays_on_the_forwarded_port():
    changes = {"/oauth2/start": redirect("https://ml.example.com/dex/auth")}
    assert walk(changes, "ml.example.com") == "/dex/auth/local/login asks for a password"


def test_an_outside_provider_is_named_and_not_visited():
    changes = {"/dex/auth": redirect("https://login.example.com/authorize?state=private")}
    assert walk(changes) == "visitors are sent to login.example.com to sign in"


def test_a_choice_of_providers():
    assert "offers the ways" in walk({"/dex/auth": (200, '<a href="/dex/auth/oidc?x=1">Log in</a>')})


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"/": (200, "<title>Kubeflow Central Dashboard</title>")}, "serves its page with no login"),
        ({"/": (403, "")}, "/ answered 403 where a login was due. See `kubectl -n oauth2-proxy"),
        ({"/dex/auth": (503, "no healthy upstream")}, "/dex/auth answered 503 .* -n auth get pods"),
        ({"/dex/auth": redirect("/")}, "round in circles"),
    ],
)
def test_a_login_that_is_broken(changes, expected):
    with pytest.raises(Failure, match=expected):
        walk(changes)
