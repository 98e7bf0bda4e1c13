"""`gpuyard:teams`, and `gpuyard:kueue` for the queue that enforces their shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from ..aws.values import Principal
from ..base import ChartSettings, Int, Name, Section, Text
from ..mig import RESOURCE_PREFIX
from ..pools import Pool
from ..problems import KeyPath, Problem, did_you_mean
from .kubeflow import MAX_USERS, Email

if TYPE_CHECKING:
    from ..stack import Stack

MAX_TEAMS = 100
# Kueue's own limits: flavors in a queue, and worker groups in a RayCluster.
MAX_POOLS, MAX_RAY_GROUPS = 64, 17


def _with_one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("Give a whole number of GPUs, from 0 to 100000.") from None


Count = Annotated[Int, Field(ge=0, le=100_000)]
Share = Annotated[Count | dict[Text, Count], WrapValidator(_with_one_message)]


def namespace_of(team: str) -> str:
    return f"team-{team}"


class KueueSettings(ChartSettings):
    start_minutes: Annotated[Int, Field(ge=1, le=1440)] = 30
    """How long an admitted job has to get all of its pods ready, before it gives its GPUs back."""

    def problems(self, stack: Stack) -> Iterator[Problem]:
        pools = queued_pools(stack)
        if len(pools) > MAX_POOLS:
            yield Problem(("teams",), f"Teams can share at most {MAX_POOLS} pools.", uses=("pools",))
        for pool in pools:
            for resource, spare in unshared(stack, pool).items():
                if spare < 0:
                    yield from _overdrawn(stack, pool, resource)

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.model_fields_set and not stack.teams:
            yield "gpuyard:kueue has settings, and Kueue is installed only for gpuyard:teams. Add a team."
        if stack.teams and (self.version or "0.19").removeprefix("v").split(".")[:2] != ["0", "19"]:
            yield "The queues are written for Kueue 0.19, and 0.20 does not support Kubeflow's Trainer."
        if len({frozenset(pool.selector) for pool in queued_pools(stack)}) > 1:
            yield (
                "The teams' pools select their nodes by different label keys, so Kueue may give a job a pool "
                "that it did not select. Use the same keys in each `nodeSelector`."
            )
        undercut: dict[str, list[str]] = {}
        for pool in queued_pools(stack):
            claims = outside_claims(stack, pool)
            if not _has_room(stack, pool, claims):
                for who in claims:
                    undercut.setdefault(who, []).append(pool.name)
        for who, names in undercut.items():
            yield who.format(f"GPUs of {', '.join(names)} past the queue, out of the teams' shares")


class TeamSettings(Section):
    members: Annotated[tuple[Email, ...], Field(max_length=MAX_USERS)] = ()
    """Who may work in the team's namespace: in Kubeflow, and with a kubeconfig from `gpuyard access`."""
    iam_roles: tuple[Principal, ...] = ()
    """On EKS, IAM roles whose holders have a member's rights."""
    gpus: dict[Name, Share] = Field(default_factory=dict)
    """The GPUs that it is sure of, by pool. In a pool with mixed MIG, by pool and then by profile."""
    ray: bool = True
    """Whether it has a RayCluster of its own, when `gpuyard:ray` is on."""
    delete_data: bool = False
    """Whether removing the team deletes its namespace and volumes. Run `up` with it set first."""

    def share(self, pool: Pool) -> dict[str, int]:
        """Its share of a GPU pool, for each of the pool's resources."""
        assert pool.gpu
        given = self.gpus.get(pool.name, 0)
        if isinstance(given, dict):
            return {name: given.get(name.removeprefix(RESOURCE_PREFIX), 0) for name in pool.gpu.resources}
        return dict.fromkeys(pool.gpu.resources, 0 if pool.gpu.is_mixed else given)

    def ray_pools(self, stack: Stack) -> list[Pool]:
        """The shared Ray's CPU pools, and the pools of its share, which that Ray may have been kept off."""

        def suits(pool: Pool) -> bool:
            listed = stack.ray.pools is None or pool.name in stack.ray.pools
            if pool.gpu is None:
                return listed
            return any(self.share(pool).values()) and (listed or not pool.gpu.is_jetson)

        return list(filter(suits, stack.layout))

    def problems(self, stack: Stack) -> Iterator[Problem]:
        path = ("teams", self._name(stack))
        for key, names in (
            ("members", [name.lower() for name in self.members]),
            ("iamRoles", self.iam_roles),
        ):
            for name in (name for name, count in Counter(names).items() if count > 1):
                yield Problem((*path, key), f"{name} is listed twice. Remove one.")
        if self.iam_roles and stack.cluster.target != "eks":
            cure = "Only the `eks` target has access entries. Remove this, and use `gpuyard access MEMBER`."
            yield Problem((*path, "iamRoles"), cure, uses=("cluster",))
        for name in self.gpus:
            yield from self._share_problems((*path, "gpus", name), name, stack)
        groups = [pool.name for pool in self.ray_pools(stack)] if self.ray and stack.ray.enabled else []
        if len(groups) > MAX_RAY_GROUPS or "head" in groups:
            cure = (
                f"A queued Ray has at most {MAX_RAY_GROUPS} pools, and none named `head`. "
                "Narrow gpuyard:ray.pools, or set this to false."
            )
            yield Problem((*path, "ray"), cure, uses=("pools", "ray"))

    def warnings(self, stack: Stack) -> Iterator[str]:
        name, kubeflow = self._name(stack), stack.kubeflow
        if not self.members and not self.iam_roles:
            yield f"Team {name} has no members. Add email addresses to gpuyard:teams.{name}.members."
        if stack.gpu_pools and not queued_pools(stack):
            yield f"Team {name} can use no GPU, since no team has a share. Add gpuyard:teams.{name}.gpus."
        users = {user.email.lower() for user in kubeflow.users}
        strangers = [member for member in self.members if member.lower() not in users]
        if strangers and kubeflow.has("dashboard") and not kubeflow.oidc:
            cure = "Add them to gpuyard:kubeflow.users."
            yield f"These members of team {name} cannot sign in to Kubeflow: {', '.join(strangers)}. {cure}"
        if self.delete_data:
            yield f"gpuyard:teams.{name}.deleteData is on: removing the team deletes its volumes."

    def _name(self, stack: Stack) -> str:
        return next(name for name, settings in stack.teams.items() if settings is self)

    def _share_problems(self, path: KeyPath, name: str, stack: Stack) -> Iterator[Problem]:
        gpus, given = {pool.name: pool.gpu for pool in stack.gpu_pools}, self.gpus[name]
        if not (gpu := gpus.get(name)):
            fault = "This pool has no GPUs." if name in stack.pools else "No such pool."
            cure = did_you_mean(name, list(gpus)) if gpus else "Add a GPU pool, or remove this."
            yield Problem(path, f"{fault} {cure}", uses=("pools",))
        elif gpu.is_mixed:
            profiles = [resource.removeprefix(RESOURCE_PREFIX) for resource in gpu.resources]
            if not isinstance(given, dict) or given.keys() - set(profiles):
                cure = f"This pool has mixed MIG. Give a number for each profile: {', '.join(profiles)}."
                yield Problem(path, cure, uses=("pools",))
        elif isinstance(given, dict):
            yield Problem(path, "This pool has one kind of GPU. Give one number.", uses=("pools",))


def queued_pools(stack: Stack) -> list[Pool]:
    """The pools that some team names, in the order that a job tries them.

    Kueue counts GPUs and knows nothing of nodes, so the largest nodes come first: any pod fits on those.
    """
    named = {name for team in stack.teams.values() for name in team.gpus}
    ranks = {
        pool.name: (bool(pool.gpu.mig) or pool.gpu.time_slicing > 1, -pool.gpu.count)
        for pool in stack.layout
        if pool.gpu and pool.name in named
    }
    return sorted((pool for pool in stack.layout if pool.name in ranks), key=lambda pool: ranks[pool.name])


def unshared(stack: Stack, pool: Pool) -> dict[str, int]:
    """What the pool holds at its `max`, less the teams' shares."""
    assert pool.gpu
    return {
        resource: pool.max * per_node - sum(team.share(pool)[resource] for team in stack.teams.values())
        for resource, per_node in pool.gpu.resources.items()
    }


def lendable(stack: Stack, pool: Pool) -> dict[str, int]:
    """What is nobody's share and any team may borrow. Room for work outside the queue is kept if it fits."""
    claims = outside_claims(stack, pool)
    kept = sum(claims.values()) if _has_room(stack, pool, claims) else 0
    return {resource: spare - kept for resource, spare in unshared(stack, pool).items()}


def outside_claims(stack: Stack, pool: Pool) -> dict[str, int]:
    """The most GPUs of the pool that can be held outside the queue, by the warning that names the holder."""
    assert pool.gpu
    whole, users = pool.max * pool.gpu.allocatable, stack.kubeflow.users if stack.kubeflow.enabled else ()
    in_ray = stack.ray.enabled and (stack.ray.pools is None or pool.name in stack.ray.pools)
    claims = {
        "The shared RayCluster can take {}. List only other pools in gpuyard:ray.pools.": whole * in_ray,
        "Kubeflow users' own namespaces can take {}. Give each user `gpus: 0`, or a limit that the shares "
        "leave room for.": sum(whole if user.gpus is None else user.gpus for user in users),
        "Tenants can take {}. Give them other `pools`, or leave room for their `gpus`.": sum(
            tenant.gpus for tenant in stack.tenants.values() if pool in tenant.pools_in(stack)
        ),
    }
    return {who: most for who, most in claims.items() if most}


def _has_room(stack: Stack, pool: Pool, claims: dict[str, int]) -> bool:
    return sum(claims.values()) <= min(unshared(stack, pool).values())


def _overdrawn(stack: Stack, pool: Pool, resource: str) -> Iterator[Problem]:
    assert pool.gpu
    shares = {name: count for name, team in stack.teams.items() if (count := team.share(pool)[resource])}
    what = resource.removeprefix(RESOURCE_PREFIX) if pool.gpu.is_mixed else "GPUs"
    each = ", ".join(f"{name} {count}" for name, count in shares.items())
    yield Problem(
        ("teams", max(shares, key=shares.__getitem__), "gpus", pool.name),
        f"The shares of this pool come to {sum(shares.values())} {what} ({each}), and it holds at most "
        f"{pool.max * pool.gpu.resources[resource]}. Lower a share, or let the pool have more nodes.",
        uses=("pools",),
    )


Teams = Annotated[dict[Name, TeamSettings], Field(max_length=MAX_TEAMS)]
