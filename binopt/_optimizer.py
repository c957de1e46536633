"""Ask and tell."""

import itertools
import math
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_scalar

from binopt._guessing import infer_space
from binopt._inputs import (
    check_same_order,
    read_designs,
    read_trial_numbers,
    read_values,
    site_labels,
    warn_of_blanks,
)
from binopt._method import check_choice
from binopt._strategy import Strategy
from binopt._study import SIGNS, Report, Result, StoredStudy, Study, StudyFile, Trial, summarize
from binopt.space import Design, Rows, Seed, Space, SpaceLike, Values, as_plain, as_space

MAX_BATCH = 10_000
SPARE_DESIGNS = 8  # added to an ask each time that another process has taken its designs first
METHOD = ["surrogate", "solver", "acquisition", "on_duplicate", "n_initial_points", "noisy"]
_NOT_GIVEN: Any = object()


class SpaceExhausted(RuntimeError):
    """Raised by `ask` when every design is known or pending."""


class BinaryActiveOptimizer(BaseEstimator):
    """Find the best design in few evaluations: ask for a design, evaluate it, tell its value.

    Parameters
    ----------
    space : int, block, list, dict or Space, optional
        The designs to choose from; a number stands for that many bits. Without it, the space is
        that of the study in `storage`, or `fit` takes it from data of 0 and 1.
    surrogate : {"auto", "gp", "cnn", "mlp", "fm"} or regressor, default="auto"
        The model of the objective. A regressor is cloned, and never changed. "auto" is "gp", or
        "cnn" for a solver that needs gradients, and may improve between releases.
    solver : str or solver, default="auto"
        The search for the model's minimum: "climbing", "ibo", "dpso", "exhaustive", "annealing",
        "genetic", "bee_colony" or "local". "auto" is annealing on a QUBO, IBO on any other model
        with gradients, and otherwise climbing.
    acquisition : {"auto", "mean", "lcb", "ei"}, default="auto"
        What the solver minimises: the prediction, the prediction less two standard deviations,
        or minus the expected improvement. "auto" is "ei" on "gp", "lcb" on any other model that
        gives an uncertainty, and otherwise "mean".
    on_duplicate : {"next_best", "random"}, default="next_best"
        What to propose when the solver's best design is known already.
    n_initial_points : int or "auto", default="auto"
        Designs are random until this many have been told, asked for or not. "auto" is 10;
        for "gp" it is half the sites, from 10 to 24, and they vary in grain and composition.
    direction : {"minimize", "maximize"}, default="minimize"
        Results always show the user's own sign.
    constraints : sequence, default=()
        `Count` and `Linear` from `binopt.constraints`, or any ``callable(x) -> bool``. Every
        proposal meets them. A told design that does not is learnt from, and never wins.
    noisy : bool, default=False
        If True, the winner is the told design that the model rates best, not the luckiest draw.
    storage : str or path, optional
        An SQLite file that keeps the study, made at first use or else resumed. A `tell` that has
        returned is on the disk, and several processes may share the file.
    random_state : int or numpy.random.Generator, optional
        An integer makes a run repeatable; a generator is drawn from once, at first use. Global
        generators are left as they were. A stored study keeps its seed, and goes on with that
        unless another integer is given.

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
        constraints: Sequence[Any] = (),
        noisy: bool = False,
        storage: str | os.PathLike[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.surrogate = surrogate
        self.solver = solver
        self.acquisition = acquisition
        self.on_duplicate = on_duplicate
        self.n_initial_points = n_initial_points
        self.direction = direction
        self.constraints = constraints
        self.noisy = noisy
        self.storage = storage
        self.random_state = random_state

    # Both are made on first use, since a scikit-learn constructor only stores.
    _history: Study | None = None
    _strategy: Strategy | None = None

    def ask(self, n_points: int | None = None) -> Design | list[Design]:
        """Return a design to evaluate, or a list of `n_points`. Each is pending until told.

        No design is ever one that is known or pending. A list is short if few designs are left.

        Raises
        ------
        SpaceExhausted
            If no design is left.
        """
        return self._designs([trial.row for trial in self.hand_out(_count(n_points))], n_points)

    def suggest(self, n_points: int | None = None) -> Design | list[Design]:
        """Return what `ask` would, and change nothing."""
        return self._designs(self._next_rows(_count(n_points), keep=False), n_points)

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
            None, NaN or an infinity records a failure; a blank in a pandas column also warns.
        trial : int or list of int, optional
            The trial numbers, as in `pending`.
        info : JSON data, optional
            Kept with the trial. For many designs, a list with an entry each, or one for all.
        replace : bool, default=False
            Correct an earlier value or failure. Otherwise a design told twice keeps both.
        """
        if y is _NOT_GIVEN:
            raise TypeError("tell needs a value: tell(x, y) or tell(y=y, trial=number).")
        reports = self._reports(x, y, trial, info)
        warn_of_blanks(y)
        self.study_.record(reports, "replace" if replace else "refuse", **self._column_notes(x))

    def cancel(self, x: Any = _NOT_GIVEN, *, trial: ArrayLike | None = None) -> None:
        """Withdraw pending designs, by design or by number. They may be asked for again."""
        self.study_.cancel(*self._identify(x, trial)[:2])

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh from the designs `X` and their values `y`, and return the optimizer.

        The columns of a data frame are remembered, and matched by name in later calls.
        """
        if self.storage is not None:
            raise ValueError(
                f"fit starts afresh, which would discard the study in {self.storage}; "
                "add the data to it with tell(X, y)."
            )
        space = as_space(infer_space(X) if self.space is None else self.space, self.constraints)
        history, strategy = Study(space), self._make_strategy(space, self.random_state)
        rows, _ = read_designs(X, space)
        told = zip(rows, read_values(y, len(rows)), strict=True)
        check_same_order(y, X=X)
        warn_of_blanks(y)
        history.record([Report(value, row=row) for row, value in told])
        if history.has_value:
            strategy.model.fitted(history, keep=True)
        history.notes["columns"] = site_labels(X, space)
        self._history, self._strategy = history, strategy
        return self

    def predict(self, X: Any, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Return the model's estimate for each design, in the user's units, and change nothing."""
        history = self._current()
        rows, _ = read_designs(X, history.space, history.columns)
        return self._plan.model.fitted(history, keep=False).predict(rows, return_std)

    def get_result(self) -> Result:
        """Return the best design (``x``, ``fun``) and all others (``x_iters``, ``func_vals``)."""
        if not self.__sklearn_is_fitted__():
            told = len(self.yi)
            cause = f"all {told} evaluations have failed" if told else "no value has been told"
            raise ValueError(f"There is no result yet: {cause}.")
        if not (result := self.summarize()).success:
            raise ValueError(
                "There is no result yet: no design with a value meets the constraints."
            )
        return result

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and keep the history. The model is fitted anew when next needed."""
        self._strategy = None  # a nested parameter is set without assigning to this object
        return super().set_params(**params)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._history is not None and name in ("space", "constraints", "direction", "storage"):
            self._keep_history(self._history, **self.get_params(deep=False) | {name: value})
        if not name.startswith("_"):
            self._strategy = None
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        # Notebooks and scikit-learn evaluate every name listed, which would train a network.
        return sorted(set(object.__dir__(self)) - {"surrogate_", "solver_", "_plan"})

    @property
    def pending(self) -> dict[int, Design]:
        """The designs asked for and not yet told, by trial number."""
        if (history := self._known()) is None:
            return {}
        designs = history.space.inverse_transform(history.pending_rows)
        return {trial.number: x for trial, x in zip(history.pending, designs, strict=True)}

    @property
    def Xi(self) -> list[Design]:
        """The designs told, in the order told."""
        history = self._known()
        return history.space.inverse_transform(history.rows) if history else []

    @property
    def yi(self) -> list[float]:
        """Their values, with NaN for a failure."""
        history = self._known()
        return history.values.tolist() if history else []

    @property
    def space_(self) -> Space:
        """The space, as a `Space`."""
        return self.study_.space

    @property
    def surrogate_(self) -> Any:
        """The regressor, fitted to rows and to rescaled values in which lower is better."""
        return self._plan.model.fitted(self._current(), keep=False).surrogate

    @property
    def solver_(self) -> Any:
        """The solver in use."""
        return self._plan.solver

    def __sklearn_is_fitted__(self) -> bool:
        history = self._known()
        return history is not None and history.has_value

    @property
    def study_(self) -> Study:
        """The history, as this process last saw it."""
        if self._history is None:
            space = None if self.space is None else as_space(self.space, self.constraints)
            if self.storage is not None:
                self._history = self._open(StudyFile(self.storage), space)
            elif space is None:
                raise NotFittedError("The optimizer has no space: pass one, or call fit(X, y).")
            else:
                self._history = Study(space)
        return self._history

    def _current(self) -> Study:
        """Return the history, with what other processes have added."""
        self.study_.refresh()
        return self.study_

    def _known(self) -> Study | None:
        """Return the current history if there is one, and start none."""
        if self._history is None and (self.storage is None or StudyFile(self.storage).is_blank):
            return None
        return self._current()

    def _open(self, file: StudyFile, space: Space | None) -> StoredStudy:
        check_choice("direction", self.direction, SIGNS)
        if space is None:
            space = as_space(StoredStudy.space_in(file), self.constraints)
        else:
            seed: Any = self.random_state
            if not isinstance(seed, Integral):
                seed = np.random.default_rng(seed).integers(2**32)
            if file.is_blank:
                self._make_strategy(space, seed)  # wrong parameters must not become the study's
            method = {name: as_plain(getattr(self, name)) for name in METHOD}
            named = {name: part for name, part in method.items() if isinstance(part, str | int)}
            StoredStudy.create(file, space, self.direction, int(seed), named)
        return StoredStudy(file, space, self.direction)

    def _keep_history(
        self, history: Study, space: Any, constraints: Any, storage: Any, **_: Any
    ) -> None:
        """Carry the history over to these parameters, or raise if it would be lost."""
        if self.storage is not None or not history.trials:
            self._history = None  # a stored one is opened, and so checked, again
        elif storage is not None:
            raise ValueError(
                "This study is in memory. To store it, make an optimizer with storage and call "
                "its tell(old.Xi, old.yi)."
            )
        elif space is not self.space or constraints is not self.constraints:
            wanted = as_space(history.space._arranged if space is None else space, constraints)
            if (wanted.blocks, wanted.names) != (history.space.blocks, history.space.names):
                raise ValueError(
                    f"The history belongs to {history.space}, not to {space!r}; "
                    "make a new optimizer."
                )
            history.rebind(wanted)

    @property
    def _plan(self) -> Strategy:
        if self._strategy is None:
            notes, seed = self.study_.notes, self.random_state
            if not isinstance(seed, Integral):
                seed = notes.get("seed", seed)
            strategy = self._make_strategy(self.space_, seed)
            if self.storage is not None:
                strategy.model.restore(notes["cache"])
            self._strategy = strategy
        return self._strategy

    def _make_strategy(self, space: Space, seed: Seed) -> Strategy:
        parameters = self.get_params(deep=False) | {"space": space, "random_state": seed}
        del parameters["constraints"], parameters["storage"]
        return Strategy(**parameters)

    def summarize(self, use_model: bool = True) -> Result:
        """Return the result so far, even if it has no winner."""
        check_choice("direction", self.direction, SIGNS)
        history = self.study_
        scores = history.values.copy()
        if use_model and self.noisy and history.has_value:
            estimates = self._plan.model.fitted(history, keep=False).predict(history.rows)
            scores = np.where(np.isnan(scores), np.nan, estimates)
        return summarize(history, self.direction, scores)

    def _identify(self, x: Any, trial: Any) -> tuple[Any, list[int] | None, bool]:
        """Return the rows or None, the trial numbers or None, and whether one trial is meant."""
        if trial is None:
            if x is _NOT_GIVEN:
                raise TypeError("Say which design is meant, by x or by trial=number.")
            # Another process may have told the first table, and so named the sites.
            history = self._current() if hasattr(x, "loc") else self.study_
            rows, is_one = read_designs(x, history.space, history.columns)
            return rows, None, is_one
        numbers, is_one = read_trial_numbers(trial)
        by_number_alone = x is _NOT_GIVEN or x is None
        return None if by_number_alone else self._identify(x, None)[0], numbers, is_one

    def _reports(self, x: Any, y: Any, trial: Any = None, info: Any = None) -> list[Report]:
        rows, numbers, is_one = self._identify(x, trial)
        n = len(rows if numbers is None else numbers)
        if rows is not None and len(rows) != n:
            raise ValueError(f"Got {len(rows)} designs but {n} trial numbers.")
        if numbers is not None and None in numbers:
            raise ValueError("There is no trial None.")
        check_same_order(y, x=x, trial=trial, info=info)
        values, info = read_values(y, n), as_plain(info)
        if is_one or not isinstance(info, list):
            info = [info] * n
        elif len(info) != n:
            raise ValueError(f"Got {n} designs but {len(info)} entries of info.")
        blanks: list[Any] = [None] * n
        return list(map(Report, values, numbers or blanks, blanks if rows is None else rows, info))

    def _column_notes(self, x: Any) -> dict[str, Any]:
        """Return the note that names the sites, if `x` is the first table to do so."""
        labels = None if self.study_.columns else site_labels(x, self.space_)
        fit_to_keep = self.storage is None or all(type(each) in (str, int) for each in labels or [])
        return {"columns": labels} if labels and fit_to_keep else {}

    def _next_rows(self, n: int, keep: bool) -> Rows:
        plan, history = self._plan, self._current()
        rows = plan.next_rows(history, n, keep=keep)
        if not len(rows):
            space = history.space
            which = "allowed" if space.constraints or space.canonical else space.size
            raise SpaceExhausted(f"All {which} designs are known or pending.")
        return rows

    def hand_out(self, n: int, run: int | None = None, max_calls: float = math.inf) -> list[Trial]:
        """Start up to `n` trials; none only if the calls of `minimize` have reached `max_calls`.

        The model works while the store is unlocked, so another process may take the same designs
        first. That shows under the lock, and the next attempt brings some to spare.
        """
        spares = itertools.count(step=SPARE_DESIGNS)
        while True:
            rows = self._next_rows(n + next(spares), keep=True)
            notes = {} if self.storage is None else {"cache": self._plan.model.cache()}
            trials = self.study_.hand_out(rows, min(n, len(rows)), run, max_calls, **notes)
            if trials or self.study_.n_calls >= max_calls:
                return trials

    def _designs(self, rows: ArrayLike, n_points: int | None) -> Design | list[Design]:
        designs = self.space_.inverse_transform(rows)
        return designs[0] if n_points is None else designs


def _count(n_points: int | None) -> int:
    n = 1 if n_points is None else n_points
    return check_scalar(n, "n_points", Integral, min_val=1, max_val=MAX_BATCH)
