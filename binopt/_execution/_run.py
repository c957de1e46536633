"""The loop that keeps designs in flight until the calls are made."""

import logging
import reprlib
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from typing import Any

from binopt._execution._backlog import N_RECENT, Backlog
from binopt._execution._budget import Budget
from binopt._execution._calls import Call, Calls
from binopt._execution._crashes import count_crashes, crash_marker, remove_old_markers
from binopt._execution._outages import OutageGuard
from binopt._execution._pools import Pool
from binopt._execution._progress import Progress
from binopt._execution._returns import MissingReturn, NoneMeans
from binopt._execution._signals import CtrlCDetector, SigtermDelay
from binopt._execution._stopping import Callback, Callbacks
from binopt._inputs import OutputError
from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import Report, Result
from binopt.space import Rows

logger = logging.getLogger("binopt")


class Run:
    """One call of `minimize`, or of ``binopt run``."""

    def __init__(
        self,
        optimizer: BinaryActiveOptimizer,
        pool: Pool,
        budget: Budget,
        n_jobs: int,
        progress: Progress,
        callbacks: Sequence[Callback] = (),
        none_means: NoneMeans = "unknown",
    ) -> None:
        self._optimizer, self._study, self._pool = optimizer, optimizer.study_, pool
        self._progress, self._callbacks = progress, Callbacks(callbacks)
        self._ctrl_c, self._sigterm = CtrlCDetector(), SigtermDelay()
        self._budget, self._backlog = budget, Backlog(optimizer, budget, n_jobs)
        self._calls = Calls(pool, self._study, self._ctrl_c)
        self._outages = OutageGuard(self._study, self._backlog, self._evaluate_control, none_means)
        self._first_to_fail: dict[str, int] = {}  # the trial, for each reason
        self._unscored: dict[int, Any] = {}  # what was returned and is not in the result
        self._durations: deque[float] = deque(maxlen=N_RECENT)
        self._started = time.monotonic()

    def complete(self, first: Rows | None = None, retry_failed: bool = False) -> Result:
        """Evaluate the failed trials if asked, the rows `first`, and then new designs."""
        try:
            with self._sigterm, self._study.running() as run, ExitStack() as stack:
                if not self._pool.is_crash_proof:
                    stack.enter_context(crash_marker(self._study, run))
                stack.enter_context(self._ctrl_c)
                stack.enter_context(self._pool)
                self._backlog.open(run, first, retry_failed)
                try:
                    self._loop()
                except BaseException as error:
                    self._salvage(error)
                    raise
                remove_old_markers(self._study)
            self._progress.close(result := self._result(self._reason()))
            return result
        except BaseException as error:
            self._progress.close()
            with suppress(AttributeError):  # the exception has a read-only `result` of its own
                # The model may be what failed, so it is not consulted.
                error.result = self._result(f"Ended by {error!r}.", use_model=False)  # type: ignore[attr-defined]
                error.add_note("The evaluations so far are this exception's `result` attribute.")
            raise

    def _loop(self) -> None:
        budget, study = self._budget, self._study
        n_uncounted = sum(trial.run is None for trial in study.told) if study.path else 0
        self._progress.start(n_uncounted)
        if not budget.is_spent or self._backlog.retried:
            self._callbacks.before_run(budget.n_made > 0, self._result)
        while self._start_calls() or self._check_for_outage(is_last=True):
            while self._calls and not self._finish_one():
                pass
            while self._calls.has_finished:  # one fit of the model then serves them all
                self._finish_one()
            self._check_for_outage()
        self._outages.settle(is_signal=False)

    def _start_calls(self) -> bool:
        """Give each free worker a design, and tell whether any is in flight."""
        if self._callbacks.stopper is None:
            for trial in self._backlog.take(self._calls.numbers):
                self._outages.on_start(call := Call(trial, count_crashes(self._study, trial)))
                self._calls.start(call)
        return bool(self._calls)

    def _check_for_outage(self, is_last: bool = False) -> bool:
        return self._callbacks.stopper is None and self._outages.check(is_last)

    def _evaluate_control(self, call: Call, pause: float) -> None:
        resume = time.monotonic() + pause
        while time.monotonic() < resume:
            self._finish_one()
        self._calls.start(call)
        while self._finish_one() is not call:
            pass

    def _finish_one(self) -> Call | None:
        """Wait briefly for a call to finish, and deal with its outcome."""
        if (call := self._calls.wait()) is None:
            return None
        if call.is_control:
            self._calls.remove(call)
            return call
        self._outages.on_end(call)
        self._sigterm.turn(self._outages.has_doubts)
        self._record(call)
        self._log_failure(call)
        self._durations.append(call.ended - call.started)
        self._progress.update(self._result)
        self._callbacks.after_call(self._result)
        return call

    def _record(self, call: Call) -> None:
        trial, reason = call.trial, call.outcome.reason
        info = None if reason is None or trial.info else {"error": reason}
        report = Report(call.outcome.y, trial.number, info=info, error=reason)
        # If someone has told this trial by hand in the meantime, both values are kept.
        try:
            self._study.record([report], "add", skip_known=True, keep_unusable=True)
        except OutputError:  # the study has kept it, but it has no place among the results
            self._unscored[trial.number] = call.outcome.y
            self._calls.remove(call)
            raise
        self._calls.remove(call)

    def _log_failure(self, call: Call) -> None:
        if (reason := call.outcome.reason) is not None:
            first = self._first_to_fail.setdefault(reason, call.trial.number)
            reason = reason if first == call.trial.number else f"the same as trial {first}."
            logger.warning("Trial %d failed: %s", call.trial.number, reason)

    def _salvage(self, error: BaseException) -> None:
        """Keep the values that have been paid for, and take back the failures that are in doubt."""
        is_signal = not isinstance(error, Exception)
        try:
            # Ctrl-C and its like do not wait for the designs in flight.
            if self._calls.is_busy and not (is_signal or isinstance(error, MissingReturn)):
                logger.warning("Ending on %r, once the designs in flight are done.", error)
                with suppress(BrokenExecutor):
                    while self._calls.is_busy:
                        self._record_values()  # at once, since the others may take hours
                        self._calls.next_done()
        finally:
            with suppress(OSError, ValueError):  # the store may be what failed
                self._outages.settle(is_signal)
            self._pool.stop()
            for call in self._record_values():
                self._unscored[call.trial.number] = call.outcome.y
                y = reprlib.repr(call.outcome.y)
                error.add_note(f"Trial {call.trial.number} gave {y}, which is not recorded.")

    def _record_values(self) -> list[Call]:
        """Record the values of the finished calls, and return the calls for which that fails."""
        for call in self._calls.with_values():
            with suppress(Exception):
                self._record(call)
        return self._calls.with_values()

    def _reason(self) -> str:
        if self._callbacks.stopper is not None:
            return f"Stopped by {self._callbacks.stopper!r}."
        if self._budget.n_made >= self._budget.n_calls:
            return "Made all calls."
        if self._budget.is_spent:
            return "Spent the allowed cost."
        if self._study.pending:
            return "The remaining designs are pending elsewhere."
        return "Evaluated every design."

    def _result(self, message: str = "Running.", use_model: bool = True) -> Result:
        result = self._optimizer.summarize(use_model, is_interim=message == "Running.")
        earlier = None if self._durations else self._backlog.quickest_call()
        if not result.success:
            has_miss = result.nearest_miss is not None
            message += f" {result.limits_message}" if has_miss else " No design has a value."
        result.update(
            unscored=self._unscored,
            n_calls=self._budget.n_made,
            elapsed=time.monotonic() - self._started,
            call_seconds=max(self._durations, default=earlier[1] if earlier else 0.0),
            message=message,
        )
        return result
