"""Which changes of version a running cluster can make."""

import re


def numbers(version: str) -> list[int]:
    """The numbers of `1.34`, `v1.34.13` or `v1.34.13+k3s1`, by which versions are ordered."""
    return [int(number) for number in re.findall(r"\d+", version)]


def upgrade_refusal(running: str, wanted: str) -> str | None:
    """Why a cluster cannot go from one version to the other, with the cure. Both are minors, or releases."""
    was, now = numbers(running), numbers(wanted)
    if now >= was and now[1] <= was[1] + 1:
        return None
    fault = f"cannot be downgraded to {wanted}" if now < was else f"{wanted} skips a minor"
    cure = f'Give "1.{was[1]}" or "1.{was[1] + 1}"' if now[1] != was[1] else f"Set `release` to {running}"
    return f"The cluster runs {running}, and {fault}: Kubernetes moves up one minor at a time. {cure}."
