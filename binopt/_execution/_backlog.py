"""Which trials a run evaluates next."""

import logging
import math
from collections.abc import Iterator
from itertools import islice

from binopt._execution._budget import Budget
from binopt._optimizer import BinaryActiveOptimizer, SpaceExhausted
from binopt._study import Trial
from binopt.space import NoFeasibleDesign, Rows

MAX_PORTIONS = 8  # asks for the workers that are free at one time
N_RECENT = 10  # calls from which the duration of the next is estimated
logger = logging.getLogger("binopt")


class Backlog:
    """Gives out a run's own pending trials, then those of dead runs, and then new ones."""

    def __init__(self, optimizer: BinaryActiveOptimizer, budget: Budget, n_jobs: int) -> None:
        self._optimizer, self._study = optimizer, optimizer.study_
        self._budget, self._n_jobs = budget, n_jobs
        self.retried: set[int] = set()  # the trials that had failed before this run
        self._run = 0
        self._chosen: set[bytes] = set()  # by the user, who may break the constraints

    def open(self, run: int, first: Rows | None, retry_failed: bool) -> None:
        """Make the failed trials, if asked, and the rows `first` pending trials of `run`."""
        study, self._run = self._study, run
        if retry_failed:
            failed = [trial for trial in study.told if self._is_worth_retrying(trial)]
            restarted = study.restart([trial.number for trial in failed], run)
            self.retried = {trial.number for trial in restarted}
        if first is not None:
            study.enqueue(first, run)
            self._chosen = set(study.space.keys(first))

    def take(self, in_flight: set[int]) -> Iterator[Trial]:
        """Yield a trial for each free worker, as far as the budget and the space allow."""
        budget = self._budget
        self._study.refresh()
        n_idle = self._n_jobs - len(in_flight)
        retries = [trial for trial in self._own(in_flight) if trial.number in self.retried]
        yield from (retries := retries[:n_idle])
        in_flight = in_flight | {trial.number for trial in retries}
        n = int(min(self._n_jobs, budget.n_calls - budget.n_made)) - len(in_flight)
        if n <= 0:
            return
        yield from (waiting := self._adopt(n, in_flight))
        n -= len(waiting)
        # In portions, on one fit: the first workers need not wait for the last one's design.
        portion, is_busy = math.ceil(self._n_jobs / MAX_PORTIONS), bool(in_flight or waiting)
        while n > 0 and (n_affordable := budget.n_affordable) > 0:
            if not (trials := self._ask(int(min(n, portion, n_affordable)), is_busy)):
                return
            yield from trials
            n, is_busy = n - len(trials), True

    def put_back(self, numbers: list[int]) -> list[int]:
        """Make failed trials pending again, and return those that were still failed."""
        return [trial.number for trial in self._study.restart(numbers, self._run)]

    def quickest_call(self) -> tuple[Trial, float] | None:
        """Return the quickest of the latest trials that runs have completed, and its seconds."""
        timed = (
            (trial, trial.told_at - trial.asked_at)
            for trial in reversed(self._study.told)
            if trial.state == "complete" and trial.run is not None
            if trial.told_at and trial.asked_at
        )
        return min(islice(timed, N_RECENT), key=lambda pair: pair[1], default=None)

    def _own(self, in_flight: set[int]) -> list[Trial]:
        pending = self._study.pending
        return [each for each in pending if each.run == self._run and each.number not in in_flight]

    def _adopt(self, n: int, in_flight: set[int]) -> list[Trial]:
        """Return up to `n` waiting trials, and withdraw those that break the constraints."""
        while True:
            self._study.adopt(self._run, n)
            waiting = self._own(in_flight)[:n]
            broken = [trial.number for trial in waiting if not self._is_allowed(trial)]
            if not broken:
                return waiting
            self._study.cancel(None, broken)
            for number in broken:
                logger.warning("Trial %d breaks the present constraints, and is withdrawn.", number)

    def _ask(self, n: int, is_busy: bool) -> list[Trial]:
        try:
            return self._optimizer.hand_out(
                n, self._run, self._budget.n_calls, self._budget.fixed()
            )
        except SpaceExhausted:
            return []
        except NoFeasibleDesign:
            if is_busy:
                return []  # the results of the designs in flight may lead to one
            raise

    def _is_allowed(self, trial: Trial) -> bool:
        return trial.key in self._chosen or bool(self._study.space.feasible(trial.row[None])[0])

    def _is_worth_retrying(self, trial: Trial) -> bool:
        """Tell whether a trial has failed, is allowed, and was not just retried by a live run."""
        if trial.state != "failed" or not self._is_allowed(trial):
            return False
        if trial.run is None or self._study.n_starts(trial.number) < 2:
            return True
        return not self._study.is_running(trial.run)
