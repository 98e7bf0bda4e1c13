"""`gpuyard:budget`: the most that a stack may cost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from .base import Number, Section
from .problems import Problem

if TYPE_CHECKING:
    from .stack import Stack


def _plain_number(value: Any) -> Any:
    """A sum as people type it, such as `$1,500`, without its marks."""
    is_sum = isinstance(value, str) and re.fullmatch(r"\$?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?", value.strip())
    return re.sub(r"[$,]", "", value) if is_sum else value


Dollars = Annotated[Number, Field(ge=0), BeforeValidator(_plain_number)]


class Budget(Section):
    idle_monthly: Dollars | None = None
    """The most US dollars a month with every pool at `min`. A stack that can cost more is refused."""
    peak_monthly: Dollars | None = None
    """The most US dollars a month with every pool at `max` all month. Traffic and usage are not counted."""

    def problems(self, stack: Stack) -> Iterator[Problem]:
        if not self.model_fields_set or any(stack.cluster.problems(stack)):
            return
        cost = stack.cluster.cost(stack)
        for key, end, total, limit, bound in (
            ("idleMonthly", "idle", cost.idle_total, self.idle_monthly, "min"),
            ("peakMonthly", "peak", cost.peak_total, self.peak_monthly, "max"),
        ):
            if limit is None:
                continue
            unbounded = [item.name for item in cost.items if item.name in total.unpriced and not item.prepaid]
            if total.known > limit:
                dearest = max(cost.items, key=lambda item: getattr(item, end) or 0)
                message = (
                    f"The stack can cost {total} a month, above ${limit:,.2f}. The largest part is "
                    f"${getattr(dearest, end):,.2f} ({dearest.name}). Lower a `{bound}`, or raise this."
                )
            elif unbounded:
                message = (
                    f"The stack may cost more, since these have no known price: {'; '.join(unbounded)}. "
                    "Run `gpuyard prices REGION`, or remove this key."
                )
            else:
                continue
            yield Problem(("budget", key), message, uses=("cluster", "pools"))

    def warnings(self, stack: Stack) -> Iterator[str]:
        if not self.model_fields_set:
            return
        items = stack.cluster.cost(stack).items
        if not items:
            yield "gpuyard:budget limits nothing here: only machines made on AWS have a price."
        if prepaid := [item.name for item in items if item.prepaid]:
            yield f"gpuyard:budget does not count what was paid for in advance: {'; '.join(prepaid)}."
