"""`minimize`, and the checks of its arguments."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from numbers import Integral, Real
from typing import Any

from loky import cpu_count
from sklearn.utils import check_scalar

from binopt._execution._budget import Budget
from binopt._execution._pools import make_pool
from binopt._execution._progress import Progress
from binopt._execution._returns import meaning_of_none
from binopt._execution._run import Run
from binopt._execution._stopping import Callback
from binopt._execution._task import FunctionTask
from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import Result
from binopt.space import Design, Rows, SpaceLike

MAX_JOBS = 10_000


def minimize(
    func: Callable[[Design], Any],
    space: "SpaceLike | None",
    *,
    n_calls: int | None = None,
    max_cost: float | None = None,
    x0: Any = None,
    y0: Any = None,
    callback: Callback | Iterable[Callback] | None = None,
    n_jobs: int | None = 1,
    executor: Executor | None = None,
    timeout: float | None = None,
    retry_failed: bool = False,
    verbose: bool = False,
    **optimizer_parameters: Any,
) -> Result:
    """Find the design for which `func` is lowest, or with ``direction="maximize"`` highest.

    With ``storage="run.db"``, the same call resumes the study: it evaluates what a dead run left
    pending, does not add `x0` again, and stops at `n_calls` over all its runs.

    Parameters
    ----------
    func : callable
        Takes a design and returns a number, a dict of outputs, or a number for each direction.
        None, NaN, an infinity or an exception is a failure, and the run goes on. But if every call
        has begun to fail, as when a licence server is down, the error is raised and those designs
        are not counted as failures.
    space : int, block, list, dict, Space or None
        The designs to choose from; a number stands for that many bits, and None for the space of
        the study in ``storage``.
    n_calls : int, optional
        The designs to evaluate over all runs of the study, failures included. Results from `y0`
        or `tell` do not count, nor do retries. A small space may run out sooner. The default
        is 100, or no limit if `max_cost` is given.
    max_cost : float, optional
        In a space with a `Fidelity`, the most that those designs may cost together. The last call
        is one at the dearest level.
    x0 : design or list of designs, optional
        Designs to start from. Without `y0` they are evaluated first, and count as calls.
    y0 : result or list of results, optional
        Their values or outputs, if known, as for `BinaryActiveOptimizer.tell`.
    callback : callable or list of callables, optional
        Gets the result after each call, and stops the run by returning True; designs in flight
        are then finished. While every call has failed, the result's ``x`` is None and its ``fun``
        NaN. A resumed run also asks before its first call. See `binopt.callbacks`.
    n_jobs : int, default=1
        The number of designs in flight; -1 is one a core. Without an `executor`, more than one
        means as many worker processes. A design whose worker is lost is tried once more.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to call `func`. It is left running.
    timeout : float, optional
        Seconds after which a call is killed, with its child processes, and counts as a failure.
        So `func` runs in a process of its own, also with one job and on an `executor`.
    retry_failed : bool, default=False
        First evaluate the study's failed trials again. Each outcome replaces its failure.
    verbose : bool, default=False
        Show a progress bar on standard error.
    **optimizer_parameters
        Passed to `BinaryActiveOptimizer`, such as ``objective``, ``limits`` and ``storage``.

    Returns
    -------
    Result
        It also has ``n_calls``, a ``message`` of why the run ended, ``elapsed`` in seconds, and
        ``call_seconds``, the time that one more call is expected to take.
        If an exception or Ctrl-C ends the run, the result so far is that exception's ``result``,
        whose ``unscored`` has, by trial, what `func` returned that could not be scored or stored.

    Examples
    --------
    >>> result = minimize(lambda x: abs(x @ [1, 2, 4, 8] - 11), 4, n_calls=30, surrogate="fm")
    >>> result.x, result.nfev
    (array([1, 1, 0, 1]), 16)
    """
    if not callable(func):
        raise TypeError(f"func must be a function of a design, not {func!r}.")
    if n_calls is not None:
        check_scalar(n_calls, "n_calls", Integral, min_val=0)
    callbacks = [callback] if callable(callback) else list(callback or [])
    if not all(map(callable, callbacks)):
        raise TypeError(f"callback must be a function or a list of them, not {callback!r}.")
    if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if x0 is None and y0 is not None:
        raise ValueError("y0 is given without x0.")
    n_jobs = _jobs(n_jobs, executor)
    pool = make_pool(FunctionTask(func), n_jobs, executor, timeout)

    optimizer = BinaryActiveOptimizer(space, **optimizer_parameters)
    optimizer.check()
    budget = Budget(optimizer.study_, n_calls, max_cost)
    first = _start_from(optimizer, x0, y0, budget.n_calls)
    progress = Progress(budget, has_bar=verbose)
    run = Run(optimizer, pool, budget, n_jobs, progress, callbacks, meaning_of_none(func))
    return run.complete(first, retry_failed)


def _jobs(n_jobs: int | None, executor: Executor | None) -> int:
    n = check_scalar(1 if n_jobs is None else n_jobs, "n_jobs", Integral, max_val=MAX_JOBS)
    if n == 0 or (n < 0 and executor is not None):
        raise ValueError(
            f"n_jobs is the number of designs in flight, not {n}; -1 is one for each core of this "
            "machine, and only without an executor."
        )
    return n if n > 0 else max(1, cpu_count() + 1 + n)


def _start_from(optimizer: BinaryActiveOptimizer, x0: Any, y0: Any, n_calls: float) -> Rows | None:
    """Tell what is known, and return the rows that are to be evaluated first."""
    if x0 is None:
        return None
    if y0 is not None:
        optimizer.tell_known(x0, y0)
        return None
    rows = optimizer.rows_of(x0)
    if len(rows) > n_calls:
        raise ValueError(f"x0 has {len(rows)} designs to evaluate, but n_calls is {n_calls}.")
    return rows
