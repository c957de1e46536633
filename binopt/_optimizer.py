"""Ask and tell."""

from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_scalar

from binopt._history import History
from binopt._inputs import infer_space, read_designs, read_trial_numbers, read_values, site_labels
from binopt._method import check_choice
from binopt._result import SIGNS, Result, summarize
from binopt._strategy import Strategy
from binopt.space import Design, Seed, Space, SpaceLike, Values, as_plain, as_space

MAX_BATCH = 10_000
_NOT_GIVEN: Any = object()


class SpaceExhausted(RuntimeError):
    """Raised by `ask` when every design is known or pending."""


class BinaryActiveOptimizer(BaseEstimator):
    """Find the best design in few evaluations: ask for a design, evaluate it, tell its value.

    Parameters
    ----------
    space : int, Binary, Categorical or Space, optional
        The designs to choose from; a number stands for that many bits. Without it, `fit` takes
        the space from data of 0 and 1.
    surrogate : {"auto", "cnn", "mlp", "fm"} or regressor, default="auto"
        The model of the objective. A regressor is cloned, and never changed. "auto" is "cnn",
        and may improve between releases.
    solver : str or solver, default="auto"
        The search for the model's minimum: "ibo", "dpso", "exhaustive", "annealing", "genetic",
        "bee_colony" or "local". "auto" is annealing on a QUBO, IBO on any other model with
        gradients, and otherwise "genetic".
    acquisition : {"auto", "mean", "lcb", "ei"}, default="auto"
        What the solver minimises: the prediction, the prediction less two standard deviations,
        or minus the expected improvement. "auto" is "lcb" if the model gives an uncertainty.
    on_duplicate : {"next_best", "random"}, default="next_best"
        What to propose when the solver's best design is known already.
    n_initial_points : int or "auto", default="auto"
        Designs are random until this many have been told, asked for or not. "auto" is 10.
    direction : {"minimize", "maximize"}, default="minimize"
        Results always show the user's own sign.
    noisy : bool, default=False
        If True, the winner is the told design that the model rates best, not the luckiest draw.
    random_state : int or numpy.random.Generator, optional
        An integer makes a run repeatable; a generator is drawn from once, at first use. Global
        generators are left as they were.

    Examples
    --------
    >>> optimizer = BinaryActiveOptimizer(10, surrogate="fm", random_state=0)
    >>> for _ in range(40):
    ...     x = optimizer.ask()
    ...     optimizer.tell(x, x[:5].sum() - x[5:].sum())
    >>> optimizer.get_result().x
    array([0, 0, 0, 0, 0, 1, 1, 1, 1, 1])
    """

    def __init__(
        self,
        space: "SpaceLike | None" = None,
        *,
        surrogate: Any = "auto",
        solver: Any = "auto",
        acquisition: Literal["auto", "mean", "lcb", "ei"] = "auto",
        on_duplicate: Literal["next_best", "random"] = "next_best",
        n_initial_points: int | Literal["auto"] = "auto",
        direction: Literal["minimize", "maximize"] = "minimize",
        noisy: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.surrogate = surrogate
        self.solver = solver
        self.acquisition = acquisition
        self.on_duplicate = on_duplicate
        self.n_initial_points = n_initial_points
        self.direction = direction
        self.noisy = noisy
        self.random_state = random_state

    # Both are made on first use, since a scikit-learn constructor only stores.
    _history: History | None = None
    _strategy: Strategy | None = None

    def ask(self, n_points: int | None = None) -> Design | list[Design]:
        """Return a design to evaluate, or a list of `n_points`. Each is pending until told.

        No design is ever one that is known or pending. A list is short if few designs are left.

        Raises
        ------
        SpaceExhausted
            If no design is left.
        """
        return self._next_designs(n_points, hand_out=True)

    def suggest(self, n_points: int | None = None) -> Design | list[Design]:
        """Return what `ask` would, and change nothing."""
        return self._next_designs(n_points, hand_out=False)

    def tell(
        self,
        x: Any = _NOT_GIVEN,
        y: Any = _NOT_GIVEN,
        *,
        trial: ArrayLike | None = None,
        info: Any = None,
        replace: bool = False,
    ) -> None:
        """Record the value of one design or of many: all of them, or on an error none.

        Parameters
        ----------
        x : design, list of designs or data frame
            Asked for or not, in any order. May be left out if `trial` is given.
        y : float or list of float
            None, NaN or an infinity records a failure.
        trial : int or list of int, optional
            The trial numbers, as in `pending`.
        info : JSON data, optional
            Kept with the trial. For many designs, a list with an entry each, or one for all.
        replace : bool, default=False
            Correct an earlier value or failure. Otherwise a design told twice keeps both.
        """
        if y is _NOT_GIVEN:
            raise TypeError("tell needs a value: tell(x, y) or tell(y=y, trial=number).")
        rows, numbers, is_one = self._identify(x, trial)
        values = read_values(y, len(rows if numbers is None else numbers))
        info = as_plain(info)
        if is_one or not isinstance(info, list):
            info = [info] * len(values)
        elif len(info) != len(values):
            raise ValueError(f"Got {len(values)} designs but {len(info)} entries of info.")
        self._study.record(rows, numbers, values, info, replace)
        self._study.columns = self._study.columns or site_labels(x, self.space_)

    def cancel(self, x: Any = _NOT_GIVEN, *, trial: ArrayLike | None = None) -> None:
        """Withdraw pending designs, by design or by number. They may be asked for again."""
        self._study.cancel(*self._identify(x, trial)[:2])

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh from the designs `X` and their values `y`, and return the optimizer.

        The columns of a data frame are remembered, and matched by name in later calls.
        """
        space = infer_space(X) if self.space is None else as_space(self.space)
        history, strategy = History(space), self._make_strategy(space)
        rows, _ = read_designs(X, space)
        history.record(rows, None, read_values(y, len(rows)), [None] * len(rows))
        if history.has_value:
            strategy.model.fitted(history, keep=True)
        history.columns = site_labels(X, space)
        self._history, self._strategy = history, strategy
        return self

    def predict(self, X: Any, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Return the model's estimate for each design, in the user's units, and change nothing."""
        rows, _ = read_designs(X, self.space_, self._study.columns)
        return self._plan.model.fitted(self._study, keep=False).predict(rows, return_std)

    def get_result(self) -> Result:
        """Return the best design (``x``, ``fun``) and all others (``x_iters``, ``func_vals``)."""
        if not self.__sklearn_is_fitted__():
            told = len(self.yi)
            cause = f"all {told} evaluations have failed" if told else "no value has been told"
            raise ValueError(f"There is no result yet: {cause}.")
        return self._summarize()

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and keep the history. The model is fitted anew when next needed."""
        self._strategy = None  # a nested parameter is set without assigning to this object
        return super().set_params(**params)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "space" and self._history is not None and value is not None:
            if not self._history.trials:
                self._history = None
            elif as_space(value) != self._history.space:
                raise ValueError(
                    f"The history belongs to {self._history.space}, not to {value!r}; "
                    "make a new optimizer."
                )
        if not name.startswith("_"):
            self._strategy = None
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        # Notebooks and scikit-learn evaluate every name listed, which would train a network.
        return sorted(set(object.__dir__(self)) - {"surrogate_", "solver_", "_plan"})

    @property
    def pending(self) -> dict[int, Design]:
        """The designs asked for and not yet told, by trial number."""
        if self._history is None:
            return {}
        designs = self.space_.inverse_transform(self._history.pending_rows)
        return {trial.number: x for trial, x in zip(self._history.pending, designs, strict=True)}

    @property
    def Xi(self) -> list[Design]:
        """The designs told, in the order told."""
        return self.space_.inverse_transform(self._history.rows) if self._history else []

    @property
    def yi(self) -> list[float]:
        """Their values, with NaN for a failure."""
        return self._history.values.tolist() if self._history else []

    @property
    def space_(self) -> Space:
        """The space, as a `Space`."""
        return self._study.space

    @property
    def surrogate_(self) -> Any:
        """The regressor, fitted to rows and to rescaled values in which lower is better."""
        return self._plan.model.fitted(self._study, keep=False).surrogate

    @property
    def solver_(self) -> Any:
        """The solver in use."""
        return self._plan.solver

    def __sklearn_is_fitted__(self) -> bool:
        return self._history is not None and self._history.has_value

    @property
    def _study(self) -> History:
        if self._history is None:
            if self.space is None:
                raise NotFittedError("The optimizer has no space: pass one, or call fit(X, y).")
            self._history = History(as_space(self.space))
        return self._history

    @property
    def _plan(self) -> Strategy:
        if self._strategy is None:
            self._strategy = self._make_strategy(self.space_)
        return self._strategy

    def _make_strategy(self, space: Space) -> Strategy:
        return Strategy(**self.get_params(deep=False) | {"space": space})

    def _summarize(self, use_model: bool = True) -> Result:
        """Return the result so far, even if it has no winner."""
        check_choice("direction", self.direction, SIGNS)
        history = self._study
        scores = history.values
        if use_model and self.noisy and history.has_value:
            estimates = self._plan.model.fitted(history, keep=False).predict(history.rows)
            scores = np.where(np.isnan(scores), np.nan, estimates)
        return summarize(history, self.direction, scores)

    def _identify(self, x: Any, trial: Any) -> tuple[Any, list[int] | None, bool]:
        """Return the rows or None, the trial numbers or None, and whether one trial is meant."""
        if trial is None:
            if x is _NOT_GIVEN:
                raise TypeError("Say which design is meant, by x or by trial=number.")
            rows, is_one = read_designs(x, self.space_, self._study.columns)
            return rows, None, is_one
        numbers, is_one = read_trial_numbers(trial)
        by_number_alone = x is _NOT_GIVEN or x is None
        return None if by_number_alone else self._identify(x, None)[0], numbers, is_one

    def _next_designs(self, n_points: int | None, hand_out: bool) -> Design | list[Design]:
        n = 1 if n_points is None else n_points
        check_scalar(n, "n_points", Integral, min_val=1, max_val=MAX_BATCH)
        history = self._study
        rows = self._plan.next_rows(history, n, keep=hand_out)
        if not len(rows):
            raise SpaceExhausted(f"All {history.space.size} designs are known or pending.")
        if hand_out:
            history.hand_out(rows)
        designs = history.space.inverse_transform(rows)
        return designs[0] if n_points is None else designs
