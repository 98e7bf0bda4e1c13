"""Compare AWS with the stack, once Pulumi has had its turn.

When an update fails, Pulumi stores the new values as if it had worked, and the next `up` finds nothing to do.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi
import pulumi_aws as aws

from ...aws.scope import Scope

# By what people call each: the value that the stack asks for, and a way to read AWS's.
Expected = Mapping[str, tuple[Any, Callable[[Any], Any]]]


class DriftChecks:
    """Checks that fail a run with the cure. A preview makes none, since its updates are yet to come."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._opts = scope, pulumi.InvokeOutputOptions(parent=scope.parent)
        self._checks: list[pulumi.Output[None]] = []

    def after_cluster(self, value: Any) -> Any:
        """The same value, once the cluster has passed."""
        return _after(value, self._checks[:1])

    def after_all(self, value: Any) -> Any:
        return _after(value, self._checks)

    def cluster(self, cluster: aws.eks.Cluster, version: str) -> None:
        self._check(
            f"cluster {self._scope.cluster}",
            lambda: aws.eks.get_cluster_output(name=cluster.name, opts=self._opts),
            {"version": (version, lambda found: found.version)},
        )

    def addon(self, addon: aws.eks.Addon, name: str, version: str) -> None:
        self._check(
            f"add-on {name}",
            lambda: aws.eks.get_addon_output(addon.addon_name, self._scope.cluster, opts=self._opts),
            {"version": (version, lambda found: found.addon_version)},
        )

    def group(self, group: aws.eks.NodeGroup, key: str, inputs: Mapping[str, Any]) -> None:
        """The provider changes a group's version first, so a failure there also leaves the rest undone."""
        labels, sizes = inputs["labels"], inputs["scaling_config"]
        bounds = (
            None if inputs["capacity_type"] == "CAPACITY_BLOCK" else (sizes["min_size"], sizes["max_size"])
        )
        expected: Expected = {
            "version": (inputs.get("version"), lambda found: found.version),
            "image release": (inputs.get("release_version"), lambda found: found.release_version),
            "launch template version": (
                inputs["launch_template"]["version"],
                lambda found: found.launch_templates[0].version,
            ),
            # EKS itself empties a Capacity Block's group.
            "size": (
                bounds and "{} to {}".format(*bounds),
                lambda found: "{0.min_size:.0f} to {0.max_size:.0f}".format(found.scaling_configs[0]),
            ),
            "labels": (labels, lambda found: {key: (found.labels or {}).get(key) for key in labels}),
            "taints": (_keys(inputs["taints"]), lambda found: _keys(inputs["taints"], found.taints or ())),
        }
        self._check(
            f"node group {key}",
            lambda: aws.eks.get_node_group_output(
                self._scope.cluster, group.node_group_name, opts=self._opts
            ),
            expected,
        )

    def _check(self, what: str, ask: Callable[[], pulumi.Output[Any]], expected: Expected) -> None:
        def compare(values: Sequence[Any]) -> None:
            found, *wanted = values
            differences = [
                f"{name} {actual}, not {value}"
                for (name, (_, read)), value in zip(expected.items(), wanted, strict=True)
                if value and (actual := read(found)) != value
            ]
            status = getattr(found, "status", None)
            if status in ("CREATING", "UPDATING") and (differences or status == "CREATING"):
                raise pulumi.RunError(
                    f"AWS is still {status.lower()} {what}. When it has finished, run `pulumi up --refresh`."
                )
            if status in ("DELETE_FAILED", "DELETING"):
                raise pulumi.RunError(
                    f"In AWS, {what} is {status}. Once it is gone, run `pulumi up --refresh`."
                )
            if differences:
                raise pulumi.RunError(
                    f"In AWS, {what} has {'; '.join(differences)}. Pulumi's state hides that: an "
                    "update failed, or it was changed by hand. Run `pulumi up --refresh`, which repairs it."
                )

        if not pulumi.runtime.is_dry_run():
            self._checks.append(
                pulumi.Output.all(ask(), *(value for value, _ in expected.values())).apply(compare)
            )


def _after(value: Any, checks: Sequence[pulumi.Output[None]]) -> Any:
    return pulumi.Output.all(value, *checks).apply(lambda each: each[0]) if checks else value


def _keys(ours: Sequence[Mapping[str, str]], within: Sequence[Any] | None = None) -> list[str]:
    """The keys of the stack's taints, or those of them that a running group has."""
    present = {taint["key"] for taint in (ours if within is None else within)}
    return sorted({taint["key"] for taint in ours} & present)
