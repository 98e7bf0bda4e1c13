"""A member's kubeconfig, with a token that expires and is tied to the member's service account."""

from dataclasses import dataclass

import yaml

from ....config.problems import Failure, did_you_mean
from ...deployed import Deployed
from ...kube import Kube, KubeError
from .rights import ACCOUNTS_NAMESPACE, account_name

# What reaches the server. Anything else in an admin's entry, such as a proxy's password, stays behind.
_SERVER_KEYS = ("server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify")


@dataclass(frozen=True)
class Access:
    kubeconfig: str
    # Sentences for whoever hands the file on.
    notes: list[str]


def member_access(deployed: Deployed, member: str, hours: int) -> Access:
    teams, member = deployed.outputs.get("teams") or {}, member.strip().lower()
    own = {name: team["namespace"] for name, team in sorted(teams.items()) if member in team["members"]}
    if not own:
        known = sorted({name for team in teams.values() for name in team["members"]})
        hint = f" {did_you_mean(member, known)}" if known else ""
        raise Failure(f"{member} is in no team. Add them under gpuyard:teams, and run `up` first.{hint}")
    path = f"/api/v1/namespaces/{ACCOUNTS_NAMESPACE}/serviceaccounts/{account_name(member)}/token"
    issued = deployed.kube.create(path, {"spec": {"expirationSeconds": hours * 3600}})
    admins = yaml.safe_load(deployed.kubeconfig)["clusters"][0]["cluster"]
    cluster = {key: admins[key] for key in _SERVER_KEYS if key in admins}
    name, user = f"gpuyard-{deployed.name}", f"{member}@{deployed.name}"
    contexts = [
        {"name": f"{name}-{team}", "context": {"cluster": name, "user": user, "namespace": namespace}}
        for team, namespace in own.items()
    ]
    kubeconfig = yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": issued["status"]["token"]}}],
            "contexts": contexts,
            "current-context": contexts[0]["name"],
        }
    )
    _try(kubeconfig, next(iter(own.values())))
    notes = [
        f"It works in {', '.join(own.values())} until {issued['status']['expirationTimestamp']}, "
        f"or until {member} is removed from the stack."
    ]
    if issued["spec"]["expirationSeconds"] < hours * 3600:
        notes.append(f"This cluster allows at most {issued['spec']['expirationSeconds'] / 3600:g} hours.")
    if any(f"//{host}:" in cluster["server"] for host in ("127.0.0.1", "localhost", "[::1]")):
        notes.append(f"Its server is {cluster['server']}, so it works only on this machine or over a tunnel.")
    return Access(kubeconfig, notes)


def _try(kubeconfig: str, namespace: str) -> None:
    try:
        Kube(kubeconfig).items(f"/api/v1/namespaces/{namespace}/pods", limit="1")
    except KubeError as error:
        raise Failure(
            f"The new token does not work, so nothing was written. {error}\n"
            "A proxy in front of the API server may not pass on service accounts' tokens."
        ) from None
