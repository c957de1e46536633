"""Keeping designs in flight until the calls are made."""

import logging
import math
import queue
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress

import numpy as np
from tqdm.auto import tqdm

from binopt._execution import Outcome, Pool, SetupError, WorkerNotStarted
from binopt._inputs import read_values
from binopt._optimizer import BinaryActiveOptimizer, SpaceExhausted
from binopt._study import Report, Result, Trial
from binopt.space import NoFeasibleDesign, Rows

Callback = Callable[[Result], bool | None]

MAX_JOBS = 10_000
MAX_OPENING_ERRORS = 10
MAX_PORTIONS = 8  # asks for the workers that are free at one time
PROGRESS_SECONDS = 30  # at least, between two lines of progress
logger = logging.getLogger("binopt")


class Run:
    """One call of `minimize`, or of ``binopt run``.

    `verbose` shows a bar, and `progress` gets a line of text now and then, as suits a log file.
    """

    def __init__(
        self,
        optimizer: BinaryActiveOptimizer,
        pool: Pool,
        n_calls: int,
        n_jobs: int,
        callbacks: Sequence[Callback] = (),
        verbose: bool = False,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self._optimizer, self._history, self._pool = optimizer, optimizer.study_, pool
        self._max_calls, self._n_jobs = n_calls, n_jobs
        self._portion = math.ceil(n_jobs / MAX_PORTIONS)
        self._callbacks, self._verbose = callbacks, verbose
        self._started = time.monotonic()
        self._progress, self._progress_due = progress, self._started
        self._retries: deque[Trial] = deque()
        self._first_to_fail: dict[str, int] = {}  # the trial, for each reason
        self._flying: dict[Future[Outcome], Trial] = {}
        self._landed: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        self._lost_once: set[int] = set()
        self._opening: set[int] = set()  # the first trials to start; quick failures end first
        self._n_opening_errors = 0
        self._stopper: Callback | None = None

    def complete(self, first: Rows | None = None, retry_failed: bool = False) -> Result:
        """Evaluate `first` and then what the optimizer asks for, and return the result.

        With `retry_failed`, the failed trials come before all that, and count as no further calls.
        """
        if retry_failed:
            failed = [trial for trial in self._history.told if trial.state == "failed"]
            # Those that fail again go to the back, and so cannot stop every retry.
            self._retries.extend(sorted(failed, key=lambda trial: trial.told_at or 0))
        try:
            with self._history.running() as run, self._pool:
                if first is not None:
                    self._history.enqueue(first, run)
                self._proceed(run)
            return self._result(self._reason())
        except BaseException as error:
            with suppress(AttributeError):  # the exception has a read-only `result` of its own
                # The model may be what failed, so it is not consulted.
                error.result = self._result(f"Ended by {error!r}.", use_model=False)  # type: ignore[attr-defined]
                error.add_note("The evaluations so far are this exception's `result` attribute.")
            raise

    def _proceed(self, run: int) -> None:
        bar = tqdm(
            initial=self._n_made, total=self._max_calls, disable=not self._verbose, unit="design"
        )
        try:
            while self._fill(run):
                self._land(self._landed.get(), bar)
                while not self._landed.empty():  # one fit of the model then serves them all
                    self._land(self._landed.get(), bar)
        except BaseException as error:
            self._salvage(error)
            raise
        finally:
            bar.close()

    def _fill(self, run: int) -> bool:
        """Give each free worker a design, and tell whether any is in flight."""
        history = self._history
        history.refresh()
        while self._retries and len(self._flying) < self._n_jobs:
            self._launch(self._retries.popleft())
        if any(trial.is_told for trial in self._flying.values()):
            return True  # or the model would learn from failures that are about to be replaced
        free = min(self._n_jobs, self._max_calls - self._n_made) - len(self._flying)
        if free > 0 and self._stopper is None:
            history.adopt(run, free)
            flying = {trial.number for trial in self._flying.values()}
            waiting = [t for t in history.pending if t.run == run and t.number not in flying]
            for trial in waiting[:free]:
                self._launch(trial)
            n = min(free - len(waiting), self._max_calls - history.n_calls)
            # In portions, on one fit: the first workers need not wait for the last one's design.
            while n > 0 and (trials := self._ask(min(n, self._portion), run)):
                for trial in trials:
                    self._launch(trial)
                n = min(n - len(trials), self._max_calls - history.n_calls)
        return bool(self._flying)

    def _ask(self, n: int, run: int) -> list[Trial]:
        try:
            return self._optimizer.hand_out(n, run, self._max_calls)
        except SpaceExhausted:
            return []
        except NoFeasibleDesign:
            if self._flying:
                return []  # what those designs teach may help
            raise

    def _launch(self, trial: Trial) -> None:
        (x,) = self._history.space.inverse_transform(trial.row[None])  # the objective's own copy
        future = self._pool.submit(trial.number, x)
        self._flying[future] = trial
        if len(self._opening) < MAX_OPENING_ERRORS:
            self._opening.add(trial.number)
        future.add_done_callback(self._landed.put)

    def _land(self, future: Future[Outcome], bar: tqdm) -> None:
        trial = self._flying[future]
        loss = CancelledError() if future.cancelled() else future.exception()
        if isinstance(loss, SetupError | BrokenExecutor):
            raise loss  # no design is at fault, so all stay pending
        # Dask gives up with KilledWorker only after trying again itself.
        if loss and trial.number not in self._lost_once and type(loss).__name__ != "KilledWorker":
            logger.warning("Trial %d is tried once more: %r", trial.number, loss)
            self._lost_once.add(trial.number)
            del self._flying[future]
            self._launch(trial)
            return
        if isinstance(loss, WorkerNotStarted):
            raise loss
        outcome = Outcome(error=repr(loss)) if loss else future.result()
        self._record(trial, outcome)
        del self._flying[future]
        self._check_opening(trial, outcome)
        self._show(bar)
        if self._callbacks:
            result = self._result("Running.")
            stoppers = [each for each in self._callbacks if _is_true(each(result))]
            self._stopper = next(iter(stoppers), None) if self._stopper is None else self._stopper

    def _record(self, trial: Trial, outcome: Outcome) -> None:
        info = None if outcome.error is None or trial.info else {"error": outcome.error}
        report = Report(read_values(outcome.y, 1)[0], trial.number, None, info, outcome.error)
        if trial.is_told:
            self._history.refresh()
        if trial.is_told and self._history.trials[trial.number].state == "failed":
            self._history.record([report], "replace")
        else:  # if someone has told this trial by hand in the meantime, both values are kept
            self._history.record([report], "add", skip_known=True)

    def _check_opening(self, trial: Trial, outcome: Outcome) -> None:
        """Log a failure, and raise it if the first calls of this run have all ended in errors."""
        if outcome.error is None:
            return
        first = self._first_to_fail.setdefault(outcome.error, trial.number)
        reason = outcome.error if first == trial.number else f"the same as trial {first}."
        logger.warning("Trial %d failed: %s", trial.number, reason)
        enough = MAX_OPENING_ERRORS
        if outcome.exception is not None:
            enough = int(min(enough, self._max_calls, self._history.space.size))
        self._n_opening_errors += outcome.y is None and trial.number in self._opening
        if self._n_opening_errors == len(self._opening) == enough:
            error = RuntimeError(outcome.error) if outcome.exception is None else outcome.exception
            error.add_note(f"Each of the first {enough} calls failed with an error.")
            raise error

    def _salvage(self, error: BaseException) -> None:
        """Keep what has been paid for. Only Ctrl-C and its like cut evaluations short."""
        try:
            if isinstance(error, Exception) and not all(each.done() for each in self._flying):
                is_logged = self._n_opening_errors == len(self._opening)
                cause = "these failures" if is_logged else repr(error)
                logger.warning("Ending on %s, once the designs in flight are done.", cause)
                while not all(each.done() for each in self._flying):
                    self._record_finished()  # at once, since the others may take hours
                    self._landed.get()
        finally:
            self._pool.stop()
            for number, y in self._record_finished().items():
                error.add_note(f"Trial {number} gave {y!r}, which is not recorded.")

    def _record_finished(self) -> dict[int, object]:
        """Record the outcomes that are there, and return those that cannot be, by trial."""
        unrecorded = {}
        for future, trial in list(self._flying.items()):
            if future.done() and not future.cancelled() and future.exception() is None:
                try:
                    self._record(trial, future.result())
                    del self._flying[future]
                except Exception:
                    unrecorded[trial.number] = future.result().y
        return unrecorded

    @property
    def _n_made(self) -> int:
        """The calls that have ended, in this run or any other."""
        return self._history.n_calls - sum(trial.run is not None for trial in self._history.pending)

    def _show(self, bar: tqdm) -> None:
        progress = self._progress if time.monotonic() >= self._progress_due else None
        if not (self._verbose or progress):
            return
        result = self._history.result()
        best = f"best {result.fun:.6g}" if result.success else "no value yet"
        bar.set_postfix_str(best, refresh=False)
        bar.update(self._n_made - bar.n)
        if progress:
            progress(f"Made {self._n_made} of {self._max_calls} calls; {best}.")
            self._progress_due = time.monotonic() + PROGRESS_SECONDS

    def _reason(self) -> str:
        if self._stopper is not None:
            return f"Stopped by {self._stopper!r}."
        if self._n_made >= self._max_calls:
            return "Made all calls."
        if self._history.pending:
            return "The remaining designs are pending elsewhere."
        return "Evaluated every design."

    def _result(self, message: str, use_model: bool = True) -> Result:
        result = self._optimizer.summarize(use_model)
        result.update(n_calls=self._n_made, elapsed=time.monotonic() - self._started)
        result.message = message if result.success else f"{message} No design has a value."
        return result


def _is_true(answer: object) -> bool:
    """Tell True from what a callback returns by the way, such as the count of `file.write`."""
    return answer is True or answer is np.True_
