"""Teams: Kueue with a queue for each team's share, and a namespace, rights and a Ray for its members."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import pulumi

from ....config import Problem, Stack, StackError
from ....config.addons.teams import TeamSettings, namespace_of
from ....config.pins import charts
from ...addon import PART_OF, Addon, Endpoint, print_secret
from ...cluster import Bundled
from ...generated import GeneratedSecret
from ...kube import Object, manifest
from ..kubeflow.profiles import RayEnv
from ..kubeflow.volumes import volume_defaults
from ..monitoring.scraping import NAMESPACE as MONITORING
from ..ray import spec as ray_names
from ..ray.access import client_env
from ..volumes import claims_in
from . import access, checks, footprint, profile, queues, ray, rights, status
from .dashboard import teams_dashboard
from .hazards import HAZARDS
from .steps import KueueReady, TeamQueue

Resources = list[pulumi.Resource]

TAKEN = "The cluster has a namespace `{}` that gpuyard did not make. {}"
# The team's pods run as these: plain pods and Ray's workers, Ray's head, and Kubeflow's notebooks and steps.
POD_ACCOUNTS = ("default", ray_names.NAME, "default-editor")


class Teams(Addon):
    key = "teams"
    section = "kueue"
    chart = charts.KUEUE
    partly_after = ("gpu", "kubeflow", "kuberay", "monitoring", "volumes")
    checks = staticmethod(checks.checks)
    footprint = staticmethod(footprint.footprint)
    commands = MappingProxyType({"access": access.member_access, "queue": status.queue_status})
    hazards = HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return bool(stack.teams)

    def build(self) -> list[pulumi.Resource | None]:
        if problems := list(self._clashes()):
            raise StackError(problems)
        self._kubeflow = self.site.ready("kubeflow") if self.stack.kubeflow.has("dashboard") else []
        self._kueue = self._install_kueue()
        self._rights = self._roles_and_accounts()
        # By the namespace's name, for other add-ons to wait for.
        self.namespaces: dict[str, pulumi.Resource] = {}
        ready = [each for name, team in sorted(self.stack.teams.items()) for each in self._team(name, team)]
        self._admit_iam_roles()
        self.outputs["teams"] = {
            name: {
                "namespace": namespace_of(name),
                "members": sorted(member.lower() for member in team.members),
                "gpus": team.gpus,
            }
            for name, team in self.stack.teams.items()
        }
        return [*ready]

    def _clashes(self) -> Iterator[Problem]:
        foreign = self.cluster.foreign_namespaces
        if queues.NAMESPACE in foreign:
            cure = "Two Kueues cannot share a cluster. Uninstall that one and delete the namespace."
            yield Problem(("teams",), TAKEN.format(queues.NAMESPACE, cure))
        for name in self.stack.teams:
            if (namespace := namespace_of(name)) in foreign:
                command = f"kubectl label namespace {namespace} {queues.TEAM_LABEL}={name}"
                cure = f"Rename the team, or hand the namespace over to it: `{command}`."
                yield Problem(("teams", name), TAKEN.format(namespace, cure))

    def _install_kueue(self) -> Resources:
        """What a team's queue waits for. Nothing where the chart is left out."""
        monitoring = self.site.ready("monitoring")
        release = self.release(
            namespace=queues.NAMESPACE,
            values=queues.kueue_values(self.stack, monitored=bool(monitoring)),
            # Kueue takes up to two minutes to notice a kind that arrives after it has started.
            after=[self.namespace(queues.NAMESPACE), *monitoring, *self.site.ready("kuberay")],
        )
        if release is None:
            return []
        if monitoring:
            data, labels = {"teams.json": json.dumps(teams_dashboard(), indent=1)}, {"grafana_dashboard": "1"}
            page = manifest(
                "v1", "ConfigMap", "gpuyard-teams", MONITORING, metadata={"labels": labels}, data=data
            )
            self._make(page, *monitoring)
        answers = KueueReady(self.prefix, self.cluster.kubeconfig, self.step_opts(release))
        flavors = [
            self._make(_kueue("ResourceFlavor", name, spec=spec), answers)
            for name, spec in queues.flavor_specs(self.stack).items()
        ]
        return [
            self._make(_kueue("Cohort", queues.COHORT, spec=queues.cohort_spec(self.stack)), *flavors),
            *(
                self._make(_kueue("WorkloadPriorityClass", name, value=value), answers)
                for name, value in queues.PRIORITIES.items()
            ),
        ]

    def _roles_and_accounts(self) -> Resources:
        made = [
            self._make(manifest(f"{rights.RBAC}/v1", "ClusterRole", name, rules=rules))
            for name, rules in rights.ROLES.items()
        ]
        api = "admissionregistration.k8s.io/v1"
        for name, spec in rights.policies(queue_runs=not self.cluster.simulated).items():
            policy = self._make(manifest(api, "ValidatingAdmissionPolicy", name, spec=spec))
            binding = {"policyName": name, "validationActions": ["Deny"]}
            made.append(
                self._make(manifest(api, "ValidatingAdmissionPolicyBinding", name, spec=binding), policy)
            )
        home = self.namespace(rights.ACCOUNTS_NAMESPACE)
        for member in sorted(
            {member.lower() for team in self.stack.teams.values() for member in team.members}
        ):
            account = manifest("v1", "ServiceAccount", rights.account_name(member), rights.ACCOUNTS_NAMESPACE)
            self._make(account | {"automountServiceAccountToken": False}, home)
        return made

    def _team(self, name: str, team: TeamSettings) -> Resources:
        namespace = self._namespace(name, team)
        closed = manifest(
            "v1", "ResourceQuota", "gpuyard-team", namespace_of(name), spec=rights.NOTHING_EXPOSED
        )
        queue = TeamQueue(
            f"{self.prefix}-{name}",
            self.cluster.kubeconfig,
            name,
            not team.delete_data,
            self.step_opts(namespace, *self._queues(name, team, namespace)),
        )
        opened = [queue, self._make(closed, namespace), *self._rights, *self._pod_roles(name)]
        made, ray_env = self._ray(name, team, [*opened, *claims_in(self.site, namespace_of(name), namespace)])
        made += [self._make(binding, *opened) for binding in rights.bindings(name, team)]
        if self._kubeflow:
            objects = [
                *profile.profile_objects(self.stack.kubeflow, name, team, ray_env),
                *volume_defaults(self.stack, namespace_of(name)),
            ]
            made += [self._make(each, *opened, *self._kubeflow) for each in objects]
        return made

    def _namespace(self, name: str, team: TeamSettings) -> pulumi.Resource:
        metadata: Object = {
            "labels": {
                queues.TEAM_LABEL: name,
                queues.QUEUED_LABEL: "true",
                # A privileged pod, or one that mounts the node's files, could take any GPU.
                "pod-security.kubernetes.io/enforce": "baseline",
            },
            # A namespace that was kept, or handed over, has labels that others set.
            "annotations": {"pulumi.com/patchForce": "true"},
        }
        if self._kubeflow:
            metadata["labels"] |= profile.PROFILE_LABELS
            metadata["annotations"]["owner"] = profile.owner(name)
        namespace = manifest("v1", "Namespace", namespace_of(name), metadata=metadata)
        # Kubeflow's pod webhooks fail closed in a namespace with its label.
        made = self._make(namespace, *self._kubeflow, retain_on_delete=not team.delete_data)
        self.namespaces[namespace_of(name)] = made
        return made

    def _queues(self, name: str, team: TeamSettings, namespace: pulumi.Resource) -> Resources:
        if not self._kueue:
            return []
        spec, metadata = (
            queues.cluster_queue_spec(self.stack, name, team),
            {"labels": {queues.TEAM_LABEL: name}},
        )
        shared = self._make(_kueue("ClusterQueue", name, metadata=metadata, spec=spec), *self._kueue)
        local = _kueue("LocalQueue", queues.LOCAL_QUEUE, namespace_of(name), spec={"clusterQueue": name})
        return [self._make(local, shared, namespace)]

    def _ray(self, name: str, team: TeamSettings, after: Resources) -> tuple[Resources, RayEnv]:
        """`up` does not wait for the head: the queue may be holding the cluster back."""
        if not (team.ray and (operator := self.site.ready("kuberay"))):
            return [], {}
        namespace, settings, own = namespace_of(name), self.stack.ray, ray_names.NAME
        token = GeneratedSecret(
            f"{self.prefix}-{name}-ray-token", pulumi.ResourceOptions(parent=self), 48
        ).value
        secrets = {own: {ray_names.TOKEN_KEY: token}, ray_names.ENV_SECRET: settings.env}
        objects = [
            ray.network_policy(self.stack, name),
            *(
                manifest("v1", "Secret", secret, namespace, stringData=pulumi.Output.secret(data))
                for secret, data in secrets.items()
                if data
            ),
        ]
        cluster = ray.ray_cluster(
            self.stack, name, self.cluster.gpu.runtime_class, gated=not self.cluster.simulated
        )
        earlier = [*operator, *self.site.ready("gpu"), *(self._make(each, *after) for each in objects)]
        # Kueue rewrites the spec and puts its placement there, which an update would wipe out.
        made = self._make(
            cluster,
            *earlier,
            ignore_changes=["spec"],
            replace_on_changes=[f'metadata.annotations["{ray.DIGEST}"]'],
            delete_before_replace=True,
        )
        port, sign_in = ray_names.DASHBOARD_PORT, print_secret(namespace, own, ray_names.TOKEN_KEY)
        self.endpoints[f"ray-{name}"] = Endpoint(namespace, ray_names.HEAD_SERVICE, port, port, sign_in)
        return [made], client_env(settings, token, namespace)

    def _pod_roles(self, name: str) -> Resources:
        iam = self.cluster.cloud and self.cluster.cloud.iam
        return iam.share_role(name, [f"{namespace_of(name)}/{each}" for each in POD_ACCOUNTS]) if iam else []

    def _admit_iam_roles(self) -> None:
        groups = defaultdict(list)
        for name, team in self.stack.teams.items():
            for role in team.iam_roles:
                groups[role].append(rights.GROUP_PREFIX + name)
        if iam := self.cluster.cloud and self.cluster.cloud.iam:
            for role in sorted(groups):
                iam.admit(role, groups[role])

    def _make(self, obj: Object, *after: pulumi.Resource, **options: Any) -> pulumi.Resource:
        """A Kubernetes object of any kind. The SDK's own class for that takes a `spec` and nothing else."""
        metadata = obj["metadata"] | {"labels": PART_OF | obj["metadata"].get("labels", {})}
        if obj["apiVersion"] in (queues.API_VERSION, "ray.io/v1"):
            # Deleting in the foreground edits the object, and Kueue's webhook refuses that while it is down.
            background = {"pulumi.com/deletionPropagationPolicy": "background"}
            metadata["annotations"] = metadata.get("annotations", {}) | background
        api = obj["apiVersion"] if "/" in obj["apiVersion"] else f"core/{obj['apiVersion']}"
        # No namespace has a dot, so no two objects of a kind get one name.
        name = ".".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        opts = self.opts(*after).merge(pulumi.ResourceOptions(**options))
        return pulumi.CustomResource(
            f"kubernetes:{api}:{obj['kind']}", f"{self.prefix}-{name}", obj | {"metadata": metadata}, opts
        )


def _kueue(kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    return manifest(queues.API_VERSION, kind, name, namespace, **body)


ADDONS = (Teams,)
