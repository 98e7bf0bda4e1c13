import pytest

from gpuyard.config import parse
from support import kubeflow
from support.stacks import problems


def profile(user):
    return parse(kubeflow.stack(users=[user])).kubeflow.users[0].profile


def test_an_address_as_people_type_it_is_the_same_user():
    settings = parse(kubeflow.stack(users=[" ML@Example.com "])).kubeflow
    assert {email: user.profile for email, user in settings.logins.items()} == {"ml@example.com": kubeflow.ML}


def test_an_outside_provider_keeps_its_letter_case():
    oidc = {"issuer": "https://login.example.com", "clientId": 1234, "clientSecret": "s"}
    assert list(parse(kubeflow.stack(users=["ML@example.com"], oidc=oidc)).kubeflow.logins) == [
        "ML@example.com"
    ]


def test_long_addresses_get_distinct_valid_namespaces():
    first, second = (profile(f"{'a' * 60}@{host}.example.com") for host in "bc")
    assert first != second
    assert len(first) == len(second) == 63


@pytest.mark.parametrize(
    ("settings", "key", "words"),
    [
        ({"users": ["ml"]}, "users[0].email", "Not an email address"),
        ({"users": ["*@example.com"]}, "users[0].email", "Not an email address"),
        ({"users": ["a@example.com", "A@example.com"]}, "users[1]", "listed twice"),
        ({"users": ["a.b@example.com", "a-b@example.com"]}, "users[1]", "another `namespace`"),
        ({"users": [{"email": "a@b.c", "namespace": "kubeflow-system"}]}, "users[0]", "Kubeflow itself"),
        ({"users": [{"email": "a@b.c", "namespace": "default"}]}, "users[0].namespace", "`kubeflow-`"),
        ({"users": [f"u{n}@example.com" for n in range(201)]}, "users", "limit is 200"),
        ({"components": ["notebook"]}, "components[0]", "notebooks"),
        ({"components": []}, "components", "at least one"),
        ({"components": ["trainer"]}, "users", "no sign-in"),
        ({"expose": {"hostname": "https://kf.example.com"}}, "expose.hostname", "DNS name alone"),
        ({"expose": {"hostname": "192.0.2.1"}}, "expose.hostname", "DNS name alone"),
        ({"expose": {"hostname": "a.b", "issuer": "a", "tlsSecret": "b"}}, "expose", "either"),
        (
            {"expose": {"hostname": "a.b", "ingressClass": "a", "allowFrom": ["192.0.2.0/24"]}},
            "expose",
            "Ingress",
        ),
        ({"oidc": {"issuer": "http://a.b", "clientId": "a", "clientSecret": "b"}}, "oidc.issuer", "https://"),
    ],
)
def test_bad_settings_name_the_key_and_the_cure(settings, key, words):
    assert words in problems(kubeflow.stack(**settings))[f"gpuyard:kubeflow.{key}"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"users": []}, "Nobody can sign in"),
        ({"deleteData": True}, "deletes its volumes"),
        ({"enabled": None}, "has settings but is off"),
        ({"cluster": {"target": "sandbox", "version": "1.34"}}, "1.35 or later"),
    ],
)
def test_warnings(settings, words):
    assert any(words in warning for warning in parse(kubeflow.stack(**settings)).warnings())
