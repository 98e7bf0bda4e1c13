"""Checks of a stack: its secrets, its charts, and whatever its target wants tried."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...components import clusters
from ...components.checks import Check, Concern, Skipped, listed
from ...components.cluster import Bundled, Target
from ...components.helm.charts import ChartSource
from ...components.preflight import MIRROR_CURE, Needs, check_capacity
from ...config import Problem, Stack, parse
from ...config.files import read_file, structured
from ...config.problems import NAMESPACE, Failure, key_name
from ..deployed import workspace
from ..mirroring import lacking


@dataclass(frozen=True)
class CheckedStack:
    """A valid stack, with its secrets opened where its target needs them."""

    stack: Stack
    # The secrets that the target may need and that could not be read, with the reason.
    sealed: str | None = None

    @classmethod
    def read(cls, file: Path, project: Path, name: str) -> "CheckedStack":
        """Raises `StackError` if the stack is invalid."""
        read = read_file(file)
        stack = parse(read.config, secrets=read.secrets, found=read.problems, folder=project)
        check_capacity(stack)
        needed = [path for path in read.secrets if _is_targets(str(path[0]))]
        if not needed:
            return cls(stack)
        try:
            with workspace(project) as pulumi:
                config = pulumi.get_all_config(name)
            opened = {str(key): structured(config[str(key)].value) for key, *_ in needed}
        except (Failure, KeyError) as error:
            reason = error if isinstance(error, Failure) else f"Stack {name} is not the one in {file}."
            return cls(stack, f"Cannot decrypt {', '.join(map(key_name, needed))}. {reason}")
        return cls(parse(read.config | opened, secrets=read.secrets, folder=project))

    @property
    def target(self) -> type[Target]:
        return clusters.target(self.stack.cluster.target)

    def checks(self) -> Iterator[Check]:
        yield Check("stack", self._summary)
        yield Check("charts", self._charts)
        name = f"target {self.stack.cluster.target}"
        if self.sealed:
            yield Check("secrets", partial(_raise, Failure(self.sealed)))
            yield Check(name, partial(_raise, Skipped("its checks need those secrets")))
            return
        yield Check(name, self._target_problems)
        yield from lacking.checks(Needs.of(self.stack, Bundled()))
        try:
            yield from self.target.checks(self.stack)
        except Failure as failure:
            yield Check(f"{name}'s checks", partial(_raise, failure))

    def _summary(self) -> str:
        if warnings := [*self.stack.warnings(), *check_capacity(self.stack)]:
            raise Concern(listed(warnings))
        pools = ", ".join(pool.name for pool in self.stack.layout)
        return f"valid: Kubernetes {self.stack.cluster.version}, pools {pools}"

    def _target_problems(self) -> str:
        _refuse(self.target.problems(self.stack))
        return "nothing on this machine is in its way"

    def _charts(self) -> str:
        stack = self.stack
        found = Needs.of(stack, self._bundled()).availability(ChartSource(stack.mirror))
        needed, missing = found.needed, found.missing
        _refuse(found.problems)
        if missing:
            fault = f"{len(missing)} of {len(needed)} are not available. {MIRROR_CURE}\n"
            fault += listed([f"{chart}: {reason}" for chart, reason in missing.items()])
            raise Concern(fault) if stack.cluster.simulated else Failure(fault)
        return f"{len(needed)} from {stack.mirror or 'their publishers'}"

    def _bundled(self) -> Bundled:
        """Where the target cannot tell, that is its own check's news, and every chart counts as needed."""
        try:
            return Bundled() if self.sealed else self.target.bundled(self.stack)
        except Failure:
            return Bundled()


def _is_targets(key: str) -> bool:
    return key in (f"{NAMESPACE}:cluster", f"{NAMESPACE}:pools") or not key.startswith(f"{NAMESPACE}:")


def _refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise Failure(listed(found))


def _raise(error: Exception) -> str:
    raise error
