"""The whole loop in one call."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from binopt._inputs import read_designs
from binopt._optimizer import BinaryActiveOptimizer, SpaceExhausted
from binopt._result import SIGNS, Result
from binopt.space import Design, SpaceLike

Callback = Callable[[Result], bool | None]

MAX_OPENING_ERRORS = 10
logger = logging.getLogger("binopt")


def minimize(
    func: Callable[[Design], Any],
    space: SpaceLike,
    *,
    n_calls: int = 100,
    x0: Any = None,
    y0: ArrayLike | None = None,
    callback: Callback | Iterable[Callback] | None = None,
    verbose: bool = False,
    **optimizer_parameters: Any,
) -> Result:
    """Find the design for which `func` is lowest, or with ``direction="maximize"`` highest.

    Parameters
    ----------
    func : callable
        Takes a design and returns a number. None, NaN, an infinity or an exception is a failure,
        and the run goes on; but if the first 10 calls all raise, the last error is raised.
    space : int, Binary, Categorical or Space
        The designs to choose from; a number stands for that many bits.
    n_calls : int, default=100
        The most calls of `func`, failures included. A small space may run out sooner.
    x0 : design or list of designs, optional
        Designs to start from. Without `y0` they are evaluated first, and count as calls.
    y0 : float or list of float, optional
        Their values, if known.
    callback : callable or list of callables, optional
        Gets the result after each call, and stops the run by returning True. While every call
        has failed, the result's ``x`` is None and its ``fun`` NaN. See `binopt.callbacks`.
    verbose : bool, default=False
        Show a progress bar on standard error.
    **optimizer_parameters
        Passed to `BinaryActiveOptimizer`.

    Returns
    -------
    Result
        It also has ``n_calls``, ``elapsed`` in seconds, and a ``message`` of why the run ended.
        If an exception or Ctrl-C ends the run, the result so far is that exception's ``result``.

    Examples
    --------
    >>> result = minimize(lambda x: abs(x @ [1, 2, 4, 8] - 11), 4, n_calls=30, surrogate="fm")
    >>> result.x, result.nfev
    (array([1, 1, 0, 1]), 16)
    """
    if not callable(func):
        raise TypeError(f"func must be a function of a design, not {func!r}.")
    check_scalar(n_calls, "n_calls", Integral, min_val=0)
    callbacks = [callback] if callable(callback) else list(callback or [])
    if not all(map(callable, callbacks)):
        raise TypeError(f"callback must be a function or a list of them, not {callback!r}.")
    run = _Run(func, BinaryActiveOptimizer(space, **optimizer_parameters))
    first = run.start_from(x0, y0, n_calls)

    try:
        return run.result(run.proceed(first, n_calls, callbacks, verbose))
    except BaseException as error:
        with suppress(AttributeError):  # the exception has a read-only `result` of its own
            # The model may be what failed, so it is not consulted.
            error.result = run.result(f"Ended by {error!r}.", use_model=False)  # type: ignore[attr-defined]
            error.add_note("The evaluations so far are this exception's `result` attribute.")
        raise


class _Run:
    """One call of `minimize`."""

    def __init__(self, func: Callable[[Design], Any], optimizer: BinaryActiveOptimizer) -> None:
        self.func = func
        self.optimizer = optimizer
        self.started = time.monotonic()
        self.n_calls = self.n_errors = 0

    def start_from(self, x0: Any, y0: ArrayLike | None, n_calls: int) -> list[Design]:
        """Tell what is known, and return the designs that are still to be evaluated."""
        self.optimizer.solver_  # noqa: B018, so that wrong parameters cost no evaluation
        if x0 is None:
            if y0 is not None:
                raise ValueError("y0 is given without x0.")
            return []
        if y0 is not None:
            self.optimizer.tell(x0, y0)
            return []
        space = self.optimizer.space_
        rows, _ = read_designs(x0, space)
        if len(rows) > n_calls:
            raise ValueError(f"x0 has {len(rows)} designs to evaluate, but n_calls is {n_calls}.")
        return space.inverse_transform(rows)

    def proceed(
        self, first: list[Design], n_calls: int, callbacks: list[Callback], verbose: bool
    ) -> str:
        """Evaluate until there is a reason to stop, and return that reason."""
        may_raise = min(n_calls, MAX_OPENING_ERRORS, self.optimizer.space_.size)
        with tqdm(total=n_calls, disable=not verbose, unit="design") as bar:
            for x in islice(self._designs(first), n_calls):
                self._evaluate(x, may_raise)
                if verbose:
                    sign = SIGNS[self.optimizer.direction]
                    best = sign * np.fmin.reduce(sign * np.array(self.optimizer.yi))
                    bar.set_postfix_str(f"best {best:.6g}", refresh=False)
                    bar.update()
                if callbacks:
                    result = self.result("Running.")
                    if stoppers := [each for each in callbacks if _is_true(each(result))]:
                        return f"Stopped by {stoppers[0]!r}."
        return "Made all calls." if self.n_calls == n_calls else "Evaluated every design."

    def result(self, message: str, use_model: bool = True) -> Result:
        result = self.optimizer._summarize(use_model)
        result.update(n_calls=self.n_calls, elapsed=time.monotonic() - self.started)
        result.message = message if result.success else f"{message} No design has a value."
        return result

    def _designs(self, first: list[Design]) -> Iterator[Design]:
        yield from first
        while True:
            try:
                yield self.optimizer.ask()
            except SpaceExhausted:
                return

    def _evaluate(self, x: Design, may_raise: int) -> None:
        self.n_calls += 1
        try:
            y = self.func(x.copy() if isinstance(x, np.ndarray) else x)
        except Exception as error:
            self.optimizer.tell(x, None, info={"error": repr(error)})
            self.n_errors += 1
            if self.n_errors == self.n_calls == may_raise:
                error.add_note(f"Each of the first {self.n_calls} calls of func raised an error.")
                raise
            logger.warning("Call %d failed: %r", self.n_calls, error)
        else:
            self.optimizer.tell(x, y)


def _is_true(answer: Any) -> bool:
    """Tell True from what a callback returns by the way, such as the count of `file.write`."""
    return answer is True or answer is np.True_
