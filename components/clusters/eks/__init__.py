"""The `eks` target: a managed control plane, and a managed node group for each pool."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pulumi

from ....config import Problem, Stack
from ....config.aws.account import Account
from ....config.aws.eks_pools import EksPool
from ....config.aws.placeholders import placeholders
from ....config.problems import Failure
from ....config.targets.eks import EksCluster
from ...addon import Site
from ...artifacts import Artifact, Unlisted
from ...aws import cli, doctor
from ...aws.scope import Scope
from ...checks import Check
from ...cluster import Bundled, Cluster, GpuSupply, Target, kubernetes_provider
from ...helm.charts import ChartSource
from . import addons, control_plane, facts, footprint, network, node_groups
from .autoscaler import Autoscaler
from .drift import DriftChecks
from .facts import Facts
from .hazards import HAZARDS
from .kubeconfig import kubeconfig
from .sweep import Sweep
from .tagging import tag_what_eks_makes
from .user_data import restricts_gpus

NO_CLI = f"Pulumi and kubectl sign in to EKS through `aws eks get-token`. {cli.NOT_INSTALLED}"


class Eks(Target):
    footprint = staticmethod(footprint.footprint)
    hazards = HAZARDS
    addons = (Autoscaler,)

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        if not cli.installed():
            yield Problem(("cluster", "target"), NO_CLI)
        yield from placeholders(stack)

    @classmethod
    def checks(cls, stack: Stack) -> Iterator[Check]:
        account, demands = Account.of(stack), stack.cluster_as(EksCluster).demands(stack)
        yield Check("aws CLI", partial(_signs_in, account))
        if cli.installed():
            yield from doctor.account_checks(account, stack.pools_as(EksPool), demands)

    @classmethod
    def bundled(cls, stack: Stack) -> Bundled:
        return Bundled(storage_class=addons.STORAGE_CLASS)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        names = ", ".join(stack.cluster_as(EksCluster).addons(stack))
        yield Unlisted(
            f"EKS chooses the images of {names}. Nodes pull them from AWS's registry in the region."
        )

    def look(self, stack: Stack) -> Facts:
        return facts.look(self._scope(stack), stack)

    def assume(self, stack: Stack) -> Facts:
        return facts.assume(self._scope(stack), stack)

    def _scope(self, stack: Stack) -> Scope:
        settings = stack.cluster_as(EksCluster)
        return Scope.of(self, stack, settings.tags, settings.name)

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        scope, settings, found = self._scope(stack), stack.cluster_as(EksCluster), self.facts
        subnets = network.build(scope, stack, found.placement)
        plane, drift = control_plane.build(scope, settings, subnets, found), DriftChecks(scope)
        drift.cluster(plane.cluster, settings.version)
        managed = addons.ManagedAddons(scope, plane.cluster, found.addon_versions, drift)
        groups = node_groups.NodeGroups(
            scope, stack, plane.cluster, subnets, found, drift, managed.before_nodes()
        )
        nodes = {key: group for pool in stack.layout for key, group in groups.add(pool).items()}
        tag_what_eks_makes(scope, plane.cluster, nodes)
        homes = [nodes[pool.name] for pool in stack.layout if pool.is_open and pool.min]
        late = managed.after_nodes(homes, stack.layout)

        config = kubeconfig(scope, plane.cluster, with_keys=True)
        provider = kubernetes_provider(
            name, config, f"{scope.account.region}/{scope.cluster}", scope.opts(*plane.access)
        )
        sweep = Sweep(name, drift.after_all(config), scope.opts(*plane.access, *nodes.values(), *late))
        inside = scope.opts(sweep).merge(pulumi.ResourceOptions(provider=provider))
        vpc = plane.cluster.vpc_config
        cluster = Cluster(
            provider=provider,
            kubeconfig=config,
            version=settings.version,
            pools=stack.layout,
            ready=(addons.storage_class(name, inside),),
            cloud=scope.cloud(vpc.vpc_id, subnets.by_zone, vpc.cluster_security_group_id, plane.iam),
            bundled=self.bundled(stack),
            gpu=_gpu_supply(stack),
            kubelets_verifiable=True,
            outputs={
                # People pass this one around, so it has none of the stack's own keys.
                "kubeconfig": kubeconfig(scope, plane.cluster, with_keys=False),
                "eks": _describe(scope, plane, nodes),
            },
        )
        counts = {pool: len(each) for pool, each in found.placement.groups.items()}
        scaler = Autoscaler(Site(name, stack, replace(cluster, ready=(sweep,)), charts, self), counts)
        return replace(cluster, ready=(*cluster.ready, *scaler.ready))


def _describe(scope: Scope, plane: control_plane.ControlPlane, nodes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": scope.cluster,
        "region": scope.account.region,
        "vpcId": plane.cluster.vpc_config.vpc_id,
        "securityGroupId": plane.cluster.vpc_config.cluster_security_group_id,
        "nodeGroups": {pool: group.node_group_name for pool, group in nodes.items()},
    }


def _gpu_supply(stack: Stack) -> GpuSupply:
    """The stack's checks have made sure that every GPU pool agrees."""
    pools = stack.pools_as(EksPool)
    in_image = all(pools[pool.name].image.driver == "host" for pool in stack.gpu_pools)
    strategy = "volume-mounts" if in_image and restricts_gpus(stack) else None
    return GpuSupply(in_image, in_image, device_list_strategy=strategy, mig_needs_reboot=True)


def _signs_in(account: Account) -> str:
    if not cli.installed():
        raise Failure(NO_CLI)
    if cli.has_locked_keys(account):
        return "installed"
    # The token is signed on this machine, so no such cluster need exist.
    token = cli.call(account, "eks", "get-token", "--cluster-name", "gpuyard")
    if token["apiVersion"].endswith("alpha1"):
        raise Failure(
            "This aws CLI makes tokens that Kubernetes no longer takes. Install version 2.7 or later."
        )
    return "makes EKS tokens"


TARGET = Eks
