"""What members may do, and the admission policies that keep them from stepping around the queue."""

import hashlib
import re

from ....config.addons.teams import TeamSettings, namespace_of
from ...kube import Object, manifest
from .queues import QUEUED

# Members' service accounts are kept where no member can run a pod as one, or make a token for one.
ACCOUNTS_NAMESPACE = "gpuyard-members"
MEMBER_ROLE, QUEUE_READER_ROLE = "gpuyard-team-member", "gpuyard-queue-reader"
GROUP_PREFIX = "gpuyard:team:"
RBAC = "rbac.authorization.k8s.io"

_READ = ["get", "list", "watch"]
_WRITE = [*_READ, "create", "update", "patch", "delete", "deletecollection"]
_WORKLOADS = {
    "apps": ["deployments", "deployments/scale", "statefulsets", "statefulsets/scale"],
    "batch": ["cronjobs", "jobs"],
    "jobset.x-k8s.io": ["jobsets"],
    "ray.io": ["rayclusters", "raycronjobs", "rayjobs", "rayservices"],
    "trainer.kubeflow.org": ["trainjobs"],
}


def _rules(verbs: list[str], resources: dict[str, list[str]]) -> list[Object]:
    return [{"apiGroups": [group], "resources": names, "verbs": verbs} for group, names in resources.items()]


ROLES = {
    MEMBER_ROLE: [
        *_rules(_WRITE, {"": ["configmaps", "persistentvolumeclaims", "pods", "secrets", "services"]}),
        *_rules(_WRITE, {**_WORKLOADS, "kubeflow.org": ["notebooks"]}),
        *_rules(["get", "create"], {"": ["pods/attach", "pods/exec", "pods/portforward"]}),
        *_rules(["patch"], {"": ["pods/ephemeralcontainers"]}),
        *_rules(
            _READ,
            {
                "": ["events", "pods/log", "resourcequotas", "serviceaccounts"],
                "apps": ["replicasets"],
                "events.k8s.io": ["events"],
                "kueue.x-k8s.io": ["localqueues", "workloads"],
                "metrics.k8s.io": ["pods"],
                "trainer.kubeflow.org": ["trainingruntimes"],
            },
        ),
    ],
    # Bound across the cluster: every team's share and use, and the runtimes that a TrainJob can name.
    QUEUE_READER_ROLE: _rules(
        _READ,
        {
            "kueue.x-k8s.io": ["clusterqueues", "workloadpriorityclasses"],
            "trainer.kubeflow.org": ["clustertrainingruntimes"],
        },
    ),
}
# A Service of either type would be open to the network outside.
NOTHING_EXPOSED = {"hard": {"services.loadbalancers": "0", "services.nodeports": "0"}}


def account_name(member: str) -> str:
    """The hash tells apart addresses that differ only in punctuation."""
    address = member.lower()
    readable = re.sub(r"[^a-z0-9]+", "-", address)[:50].rstrip("-")
    return f"{readable}-{hashlib.sha256(address.encode()).hexdigest()[:8]}"


def bindings(name: str, team: TeamSettings) -> list[Object]:
    accounts = sorted(map(account_name, team.members))
    subjects = [
        {"kind": "Group", "apiGroup": RBAC, "name": GROUP_PREFIX + name},
        *({"kind": "ServiceAccount", "namespace": ACCOUNTS_NAMESPACE, "name": each} for each in accounts),
    ]

    def binding(kind: str, title: str, namespace: str | None, role: str) -> Object:
        reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
        return manifest(f"{RBAC}/v1", kind, title, namespace, roleRef=reference, subjects=subjects)

    return [
        binding("RoleBinding", "gpuyard-members", namespace_of(name), MEMBER_ROLE),
        binding("ClusterRoleBinding", f"gpuyard-team-{name}", None, QUEUE_READER_ROLE),
    ]


def policies(*, queue_runs: bool) -> dict[str, Object]:
    """The specs of ValidatingAdmissionPolicies, by name. They bind members and their pods, not controllers.

    Kueue does not hold back a pod or job whose owner it has admitted, and trusts a pod's own label and gate.
    """
    gates = "{}.spec.?schedulingGates.orValue([]).map(g, g.name).filter(n, n.startsWith('kueue.x-k8s.io/'))"
    managed = "{}.metadata.?labels[?'kueue.x-k8s.io/managed'].orValue('')"
    containers = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
    gpu = f"{containers}.exists(c, c.?resources.?limits.orValue({{}}).exists(r, r.startsWith('nvidia.com/')))"
    same = " && ".join(f"{each.format('object')} == {each.format('oldObject')}" for each in (gates, managed))
    owners = "{}.metadata.?ownerReferences.orValue([])"
    known = f"oldObject != null && {owners.format('oldObject')}.exists(old, old.uid == o.uid)"
    pods = {
        f"oldObject == null || ({same})": "Only the queue may lift a pod's gate or change its managed label.",
        "!object.spec.?priorityClassName.orValue('').startsWith('system-')": (
            "System priorities are not for teams. Use the label kueue.x-k8s.io/priority-class."
        ),
    }
    if queue_runs:
        pods[f"oldObject != null || !{gpu} || 'kueue.x-k8s.io/admission' in {gates.format('object')}"] = (
            "This pod would get a GPU past the team's queue. Remove its ownerReferences, or run it as a Job."
        )
    harmless = f"!o.?controller.orValue(false) || o.kind == 'Workflow' || {known}"
    jobs = {
        f"{owners.format('object')}.all(o, {harmless})": (
            "The team's queue would not count a job that another controls. Remove its ownerReferences."
        )
    }
    secrets = {
        "object.?type.orValue('') != 'kubernetes.io/service-account-token'": (
            "A token in a Secret would outlive its maker's membership. Use `gpuyard access`."
        )
    }
    return {
        "gpuyard-team-pods": _policy({"": ["pods"]}, pods),
        "gpuyard-team-jobs": _policy({group: ["*"] for group in _WORKLOADS}, jobs),
        "gpuyard-team-secrets": _policy({"": ["secrets"]}, secrets),
    }


def _policy(resources: dict[str, list[str]], validations: dict[str, str]) -> Object:
    user = "request.userInfo.username.startsWith('system:serviceaccount:' + {} + ':')"
    from_a_team = (
        f"{user.format(repr(ACCOUNTS_NAMESPACE))} || {user.format('request.namespace')} "
        f"|| request.userInfo.groups.exists(g, g.startsWith('{GROUP_PREFIX}'))"
    )
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": names}
        for group, names in resources.items()
    ]
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"namespaceSelector": QUEUED, "resourceRules": rules},
        "matchConditions": [{"name": "from-a-team", "expression": from_a_team}],
        "validations": [
            {"expression": expression, "message": message, "reason": "Forbidden"}
            for expression, message in validations.items()
        ],
    }
