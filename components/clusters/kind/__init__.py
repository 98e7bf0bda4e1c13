"""The `kind` target: a cluster of containers on one machine, with that machine's cards in its workers."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import pulumi

from ....config import Problem, Stack
from ....config.demand import Demand
from ....config.pins.kind import KIND
from ....config.problems import Failure
from ....config.targets.kind import KindCluster
from ...artifacts import Artifact, Unlisted
from ...checks import Check, Concern
from ...cluster import Bundled, Cluster, GpuSupply, Target, kubernetes_provider
from ...footprint import KUBEADM_PODS, LOCAL_PATH, SYSTEM, Footprint, Pods, runtime_class, storage_class
from ...generated import Remembered
from ...helm.charts import ChartSource
from ...machine.programs import program
from . import shell, workstation
from .hazards import HAZARDS
from .nodes import KindNodes
from .shape import Shape


@dataclass(frozen=True)
class Facts:
    # Marks a new cluster as this stack's. Not the stack's name: two people with a `dev` may share a machine.
    owner: str = "[new]"
    # The path of kind, where it runs on this machine.
    program: str = ""
    warnings: tuple[str, ...] = ()
    # True where no key file may be read.
    assumed: bool = False


class Kind(Target):
    facts: Facts
    hazards = HAZARDS

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        settings = stack.cluster_as(KindCluster)
        if settings.host:
            from ...hosts.listed import ssh_problems

            yield from ssh_problems(settings.ssh)
            return
        try:
            _survey(stack)
        except Failure as failure:
            yield Problem(("cluster",), str(failure))

    @classmethod
    def checks(cls, stack: Stack) -> Iterator[Check]:
        def machine() -> str:
            if warnings := _survey(stack):
                raise Concern("\n".join(warnings))
            return f"Docker{', the cards, their runtime' if stack.gpu_pools else ''} and the limits suit kind"

        # Doctor reports `problems` too, and need not say a thing twice.
        if not any(cls.problems(stack)):
            host = stack.cluster_as(KindCluster).host
            yield Check(f"kind on {host.address if host else 'this machine'}", machine)

    @classmethod
    def bundled(cls, stack: Stack) -> Bundled:
        return Bundled(storage_class="standard")

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(
            namespaces=[SYSTEM],
            pods=[Pods("kindnet", Demand(1, 100, 50), "every node", SYSTEM), *KUBEADM_PODS],
            provisioners=[LOCAL_PATH],
            objects=[
                storage_class("standard", LOCAL_PATH),
                *([runtime_class("nvidia")] if stack.gpu_pools else []),
            ],
            not_simulated=[
                "Each of kind's nodes offers the whole machine, so pods that fit may still overload it."
            ],
        )

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield Unlisted("kind's node image, which Docker pulls. It holds Kubernetes' own images.")

    def look(self, stack: Stack) -> Facts:
        if stack.cluster_as(KindCluster).host:
            return Facts(uuid.uuid4().hex)
        return Facts(uuid.uuid4().hex, str(program(KIND)), tuple(_survey(stack)))

    def assume(self, stack: Stack) -> Facts:
        return Facts(assumed=True)

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        self._shape = shape = Shape(name, stack)
        owner = Remembered(f"{name}-owner", self.facts.owner, self._opts()).value
        if shape.settings.host:
            # Pulumi makes the remote resource before it deletes the local one, perhaps on the same machine.
            owner = pulumi.Output.concat(owner, "-ssh")
        cluster = self._cluster(owner, self._host(owner))
        kubeconfig = self._kubeconfig(cluster)
        nodes = KindNodes(name, kubeconfig, shape.nodes(), bool(stack.gpu_pools), self._opts(cluster))
        provider = kubernetes_provider(name, kubeconfig, cluster.id, self._opts())
        return Cluster(
            provider=provider,
            kubeconfig=kubeconfig,
            version=stack.cluster.version,
            pools=stack.layout,
            ready=(nodes, *self._gpu_workers(cluster)),
            bundled=self.bundled(stack),
            gpu=GpuSupply(device_list_strategy="volume-mounts"),
            # It comes and goes with the cluster. Were that named here, a replacement would first try to
            # delete the content, through a provider which the engine has closed by then.
            deleted_with=provider,
            outputs={"kind": _summary(shape)},
        )

    def _opts(self, *after: pulumi.Resource) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, depends_on=list(after))

    def _run(self, suffix: str, script: str, opts: pulumi.ResourceOptions, **arguments: Any) -> Any:
        name = f"{self._shape.platform}-{suffix}"
        return workstation.run_as_resource(
            name, self._shape.settings, script, opts, self.facts.assumed, **arguments
        )

    def _host(self, owner: pulumi.Output[str]) -> Any:
        """It runs again before every replacement, so that a cluster is not deleted for one that cannot be."""
        shape = self._shape
        verb = "configure" if shape.settings.configure_host else "check"
        create = owner.apply(lambda owner: shell.command(verb, owner, shape.name))
        script = shell.host_script(shape.stack)
        host = self._run("host", script, self._opts(), create=create, triggers=shape.fixed())
        # Here the survey is fresh. The resource's own output is as old as its last run.
        if self.facts.warnings:
            pulumi.log.warn("\n".join(self.facts.warnings))
        return host

    def _cluster(self, owner: pulumi.Output[str], host: pulumi.Resource) -> Any:
        shape = self._shape

        def command(verb: str) -> pulumi.Output[str]:
            return owner.apply(lambda owner: shell.command(verb, owner, shape.name))

        return self._run(
            "cluster",
            shell.cluster_script(shape, self.facts.program),
            # In the other order, the old cluster's `delete` would remove the new one.
            self._opts(host).merge(pulumi.ResourceOptions(delete_before_replace=True)),
            create=command("create"),
            update=command("keep"),
            delete=command("delete"),
            triggers=shape.fixed(),
        )

    def _kubeconfig(self, cluster: Any) -> pulumi.Output[str]:
        secret = pulumi.ResourceOptions(additional_secret_outputs=["stdout", "stderr"])
        access = self._run(
            "access",
            shell.access_script(),
            self._opts(cluster).merge(secret),
            create=shell.command(self._shape.control_plane),
            triggers=[cluster.id],
            logging="none",
        )
        return pulumi.Output.secret(access.stdout.apply(self._shape.kubeconfig))

    def _gpu_workers(self, cluster: Any) -> list[pulumi.Resource]:
        """Each is named for its node's number. No node can come or go unless all are made anew."""
        shape = self._shape
        return [
            self._run(
                node.removeprefix(f"{shape.name}-"),
                shell.worker_script(shape.settings, worker),
                self._opts(cluster),
                create=shell.command(node),
                triggers=[cluster.id],
            )
            for node, worker in shape.workers.items()
            if worker.cards
        ]


def _survey(stack: Stack) -> list[str]:
    settings = stack.cluster_as(KindCluster)
    return _look(settings, shell.host_script(stack), "look" if settings.configure_host else "check")


_look = cache(workstation.look)


def _summary(shape: Shape) -> dict[str, Any]:
    workers = {node: {"pool": w.pool, "cards": list(w.cards)} for node, w in shape.workers.items()}
    return {"name": shape.name, "workers": workers}


TARGET = Kind
