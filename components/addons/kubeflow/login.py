"""Helm values for Dex, oauth2-proxy and the gateway, which must agree on the client and the issuer."""

import hashlib
from collections.abc import Mapping

import pulumi

from ....config.addons.kubeflow import KubeflowSettings, OidcSettings
from ...helm.releases import Values
from ...kube import Object, manifest
from . import exposure
from .objects import GATEWAY_NAMESPACE, GATEWAY_PODS, encoded, keyed

CLIENT_ID = "kubeflow-oidc-authservice"
_PROVIDER_SECRET = "PROVIDER_CLIENT_SECRET"


def _issuer(settings: KubeflowSettings) -> str:
    """Dex has an outside provider send the browser back to its issuer, so there that must be public."""
    return f"{settings.url}/dex"


def dex_values(
    settings: KubeflowSettings, client_secret: pulumi.Input[str], hashes: Mapping[str, pulumi.Input[str]]
) -> Values:
    """Dex's Helm values. `hashes` are those of the users' passwords, by email address."""
    slots: Values = {"client": encoded({"OIDC_CLIENT_ID": CLIENT_ID, "OIDC_CLIENT_SECRET": client_secret})}
    if settings.oidc:
        slots |= {
            "issuer": _issuer(settings),
            "passwordSignIn": False,
            "connectors": [_connector(settings.oidc, _issuer(settings))],
            "credentials": encoded({_PROVIDER_SECRET: settings.oidc.client_secret.get_secret_value()}),
        }
    elif hashes:
        slots |= {
            "users": [_account(email) for email in sorted(hashes)],
            "credentials": encoded({_account(email)["hashFromEnv"]: hashes[email] for email in hashes}),
        }
    return {"settings": slots}


def _account(email: str) -> Object:
    identity = hashlib.sha256(email.encode()).hexdigest()[:16]
    return {
        "email": email,
        "username": email.partition("@")[0],
        "userID": identity,
        "hashFromEnv": f"PASSWORD_{identity.upper()}",
    }


def _connector(oidc: OidcSettings, issuer: str) -> Object:
    config = {
        "issuer": oidc.issuer,
        "clientID": oidc.client_id,
        "clientSecret": f"${_PROVIDER_SECRET}",
        "redirectURI": f"{issuer}/callback",
        "insecureSkipEmailVerified": oidc.trust_unverified_email,
    }
    return {"type": "oidc", "id": "oidc", "name": "Single sign-on", "config": config}


def proxy_values(
    settings: KubeflowSettings, client_secret: pulumi.Input[str], cookie_secret: pulumi.Input[str]
) -> Values:
    client = {"client-id": CLIENT_ID, "client-secret": client_secret, "cookie-secret": cookie_secret}
    slots: Values = {"client": encoded(client), "secureCookie": "true" if settings.expose else "false"}
    if settings.oidc:
        slots["issuer"] = _issuer(settings)
    return {"settings": slots}


def gateway_values(settings: KubeflowSettings) -> Values:
    slots: Values = {"servers": exposure.servers(settings.expose)}
    if settings.oidc:
        slots["issuer"] = _issuer(settings)
    return {"settings": slots, "objects": keyed(_only_users(settings), *exposure.objects(settings.expose))}


def _only_users(settings: KubeflowSettings) -> Object:
    """An outside provider signs in people who are not listed, and a removed user's token lasts a day."""
    rule: Object = {
        "from": [{"source": {"requestPrincipals": ["*"]}}],
        "to": [{"operation": {"notPaths": ["/dex/*", "/oauth2/*"]}}],
    }
    if settings.logins:
        rule["when"] = [{"key": "request.auth.claims[email]", "notValues": list(settings.logins)}]
    spec = {"selector": {"matchLabels": GATEWAY_PODS}, "action": "DENY", "rules": [rule]}
    return manifest(
        "security.istio.io/v1", "AuthorizationPolicy", "listed-users", GATEWAY_NAMESPACE, spec=spec
    )
