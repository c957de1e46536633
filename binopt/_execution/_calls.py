"""The calls that a run has in flight."""

import logging
import queue
import time
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from binopt._execution._pools import Pool
from binopt._execution._process import POLL_SECONDS
from binopt._execution._signals import CtrlCDetector
from binopt._execution._task import Outcome, SetupError
from binopt._inputs import OutputError, read_outputs
from binopt._study import Study, Trial

SHELL_SECONDS = 2e-4  # no shell runs in less, so a quicker call needs no check for Ctrl-C
logger = logging.getLogger("binopt")


@dataclass(eq=False)
class Call:
    """One evaluation of a trial's design. Times are those of `time.monotonic`."""

    trial: Trial
    n_crashes: int = 0  # of earlier runs, while they were evaluating this trial
    control_number: int | None = None  # if it only tests the objective, and is not recorded
    is_second_try: bool = False
    started: float = 0.0
    ended: float = 0.0
    outcome: Outcome = field(default_factory=Outcome)
    has_value: bool = False

    @property
    def is_control(self) -> bool:
        return self.control_number is not None

    @property
    def number(self) -> int:
        """The trial number that the objective is given."""
        return self.control_number or self.trial.number


class Calls:
    """Starts calls on a pool, and gives them back as they finish.

    A call that was cut short is tried once more. If the pool itself fails, that error is raised.
    """

    def __init__(self, pool: Pool, study: Study, ctrl_c: CtrlCDetector) -> None:
        self._pool, self._study, self._ctrl_c = pool, study, ctrl_c
        self._calls: dict[Future[Outcome], Call] = {}
        self._done: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        self._after_ctrl_c: set[Future[Outcome]] = set()

    def __len__(self) -> int:
        return len(self._calls)

    @property
    def numbers(self) -> set[int]:
        return {call.number for call in self._calls.values()}

    @property
    def has_finished(self) -> bool:
        """Whether `wait` has something to look at without waiting."""
        return not self._done.empty()

    @property
    def is_busy(self) -> bool:
        return not all(future.done() for future in self._calls)

    def start(self, call: Call) -> None:
        # Another process's edit changes the rows, so this one is looked up now.
        row = self._study.trials[call.trial.number].row
        (x,) = self._study.space.inverse_transform(row[None])  # the objective's own copy
        call.started = time.monotonic()
        future = self._pool.submit(call.number, x, call.n_crashes)
        self._calls[future] = call
        future.add_done_callback(partial(self._on_done, call))

    def wait(self) -> Call | None:
        """Wait briefly, and return a call that has finished. It stays here until it is removed.

        The wait is short since Ctrl-C cannot interrupt it on Windows.
        """
        if (future := self.next_done()) is None:
            return None
        if future in self._after_ctrl_c:
            raise KeyboardInterrupt
        if future.cancelled():
            raise BrokenExecutor("The executor has cancelled a call. Has it lost its scheduler?")
        call, error = self._calls[future], future.exception()
        if isinstance(error, SetupError | BrokenExecutor | KeyboardInterrupt):
            raise error
        if type(error).__name__ == "KilledWorker":  # Dask has tried this design again itself
            call.outcome = Outcome(error=repr(error))
            return call
        call.outcome = Outcome(error=repr(error)) if error else future.result()
        if (error or call.outcome.was_cut_short) and not (call.is_second_try or call.n_crashes):
            logger.warning("Trial %d is tried once more: %s", call.trial.number, call.outcome.error)
            call.is_second_try = True
            del self._calls[future]
            self.start(call)
            return None
        if error:
            raise error
        call.has_value = self._has_value(call.outcome.y)
        return call

    def next_done(self) -> Future[Outcome] | None:
        with suppress(queue.Empty):
            return self._done.get(timeout=POLL_SECONDS)
        self._pool.check()
        return None

    def remove(self, call: Call) -> None:
        self._calls = {future: each for future, each in self._calls.items() if each is not call}

    def with_values(self) -> list[Call]:
        """Return the finished calls that have a value to record."""
        calls = []
        for future, call in self._calls.items():
            is_spoilt = future in self._after_ctrl_c or future.cancelled()
            if future.done() and not (is_spoilt or future.exception() or call.is_control):
                call.outcome = future.result()
                calls.append(call)
        return [call for call in calls if call.outcome.y is not None]

    def _has_value(self, y: object) -> bool:
        try:
            return not np.isnan(self._study.goal.score(read_outputs(y))).any()
        except OutputError:
            return True  # which ends the run when it is recorded

    def _on_done(self, call: Call, future: Future[Outcome]) -> None:
        call.ended = time.monotonic()
        # After a Ctrl-C inside os.system, the objective may have read a stale output file.
        if call.ended - call.started > SHELL_SECONDS and self._ctrl_c.was_pressed():
            self._after_ctrl_c.add(future)
        self._done.put(future)
