"""Showing how far a run has come."""

import logging
import time
from collections.abc import Callable

from tqdm.auto import tqdm

from binopt._study import Result

LINE_SECONDS = 30  # at least, between two lines of progress
REFRESH_FACTOR = 20  # finding the best design takes at most one part in this many of the time
logger = logging.getLogger("binopt")


class Progress:
    """A bar on standard error if `has_bar`; otherwise occasional lines for `say`, if given."""

    def __init__(self, has_bar: bool = False, say: Callable[[str], None] | None = None) -> None:
        self._has_bar, self._say = has_bar, say
        self._bar: tqdm | None = None
        self._n_calls, self._due = 0, -float("inf")

    def start(self, n_made: int, n_calls: int, n_uncounted: int) -> None:
        """Say how many calls the run will make. `n_uncounted` trials were told from outside."""
        self._n_calls = n_calls
        plan = f"Making up to {max(0, n_calls - n_made)} calls; {n_made} of {n_calls} are made."
        if n_uncounted:
            plan += f" The study's {n_uncounted} results from elsewhere do not count as calls."
        (self._say or (logger.warning if n_uncounted else logger.info))(plan)
        if self._has_bar:
            self._bar = tqdm(initial=n_made, total=n_calls, unit="design")

    def update(self, n_made: int, get_result: Callable[[], Result]) -> None:
        now = time.monotonic()
        if self._bar is not None:
            if now >= self._due:
                self._bar.set_postfix_str(_standing(get_result()), refresh=False)
                self._due = now + REFRESH_FACTOR * (time.monotonic() - now)
            self._bar.update(n_made - self._bar.n)
        elif self._say and now >= self._due:
            self._say(f"Made {n_made} of {self._n_calls} calls; {_standing(get_result())}.")
            self._due = now + LINE_SECONDS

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
