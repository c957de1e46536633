"""Showing how far a run has come."""

import logging
import time
from collections.abc import Callable

from tqdm.auto import tqdm

from binopt._execution._budget import Budget
from binopt._study import Result

LINE_SECONDS = 30  # at least, between two lines of progress
REFRESH_FACTOR = 20  # finding the best design takes at most one part in this many of the time
logger = logging.getLogger("binopt")


class Progress:
    """A bar on standard error if `has_bar`; otherwise occasional lines for `say`, if given."""

    def __init__(
        self, budget: Budget, has_bar: bool = False, say: Callable[[str], None] | None = None
    ) -> None:
        self._budget, self._has_bar, self._say = budget, has_bar, say
        self._counts_cost = budget.max_cost is not None
        self._bar: tqdm | None = None
        self._due = -float("inf")

    def start(self, n_uncounted: int) -> None:
        """Say how much the run will spend. `n_uncounted` trials were told from outside."""
        spent, total = self._amounts()
        left = f"{max(0, total - spent):.10g}"
        plan = f"Making up to {left} calls; {spent} of {total} are made."
        if self._counts_cost:
            plan = f"Spending a cost of up to {left}; {spent:g} of {total:g} is spent."
        if n_uncounted:
            plan += f" The study's {n_uncounted} results from elsewhere do not count."
        (self._say or (logger.warning if n_uncounted else logger.info))(plan)
        if self._has_bar:
            unit = "cost" if self._counts_cost else "design"
            self._bar = tqdm(initial=spent, total=total, unit=unit)

    def update(self, get_result: Callable[[], Result]) -> None:
        now = time.monotonic()
        if self._bar is not None:
            if now >= self._due:
                self._bar.set_postfix_str(_standing(get_result()), refresh=False)
                self._due = now + REFRESH_FACTOR * (time.monotonic() - now)
            self._bar.update(min(self._amounts()) - self._bar.n)
        elif self._say and now >= self._due:
            form = "Spent a cost of {:g} of {:g}" if self._counts_cost else "Made {} of {} calls"
            self._say(f"{form.format(*self._amounts())}; {_standing(get_result())}.")
            self._due = now + LINE_SECONDS

    def _amounts(self) -> tuple[float, float]:
        """Return what is spent and what may be, in cost or else in calls."""
        budget = self._budget
        if budget.max_cost is None:
            return budget.n_made, budget.n_calls
        return budget.cost, budget.max_cost

    def close(self, result: Result | None = None) -> None:
        if self._bar is not None:
            if result is not None:
                self._bar.set_postfix_str(_standing(result), refresh=False)
            self._bar.close()


def _standing(result: Result) -> str:
    if not result.success:
        return "no value yet" if result.nearest_miss is None else "none within the limits yet"
    if result.goal.n_objectives > 1:
        return f"Pareto set of {len(result.x)}"
    return f"best {result.fun:.6g}"
