"""The estimator that users ask and tell."""

import itertools
import math
import os
import pickle
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from binopt._inputs import infer_space, read_designs
from binopt._models import Agreement, Data, Fits, SourceModels, estimates, in_user_units
from binopt._optimizer._parameters import (
    STORED,
    Default,
    described_method,
    edit_study,
    make_planner,
    open_study,
)
from binopt._optimizer._reports import NOT_GIVEN, identify, new_columns, read_reports
from binopt._strategies import Planner
from binopt._study import IfTold, Result, Study, StudyFile, Trial, check_choice
from binopt.space import Design, Rows, Seed, Space, SpaceLike

MAX_BATCH = 10_000
SPARE_DESIGNS = 8  # added to an ask each time that another process has taken its designs first
AUTO, NEXT_BEST, MINIMIZE = Default("auto"), Default("next_best"), Default("minimize")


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
        for "gp" it is half the sites, from 10 to 24, and they vary in feature size and
        composition. It is raised, up to 24, so that every category of a factor is tried.
    objective : str, callable or a list of up to five of those, optional
        What to optimize, where a simulator returns a dict of outputs: the name of one, or a
        function of the dict. By default it is the number that the simulator returns.
    direction : {"minimize", "maximize"} or a list of those, default="minimize"
        One for all objectives, or one for each. A list without `objective` takes as many numbers
        from the simulator. Results always show the user's own sign.
    limits : dict, optional
        ``{name: (low, high)}`` for outputs, inclusive, with None for no bound, on every entry of
        an array. A trial that breaks a limit is learnt from, and never wins.
    constraints : sequence, optional
        `Count` and `Linear` from `binopt.constraints`, or any ``callable(x) -> bool``. Every
        proposal meets them. A told design that does not is learnt from, and never wins.
    noisy : bool, optional
        If True, the winner is the told design that the model rates best, not the luckiest draw,
        and a leading design may be asked for again. Repeats that clearly differ switch this on.
    related : list of Result or path, optional
        Results or study files of similar problems with the same entries, on any scale. They are
        only read, and learnt from as far as they agree with this study. They never win, and bar no
        design. A stored study keeps what it needs of them.
    storage : str or path, optional
        An SQLite file that keeps the study, made at first use or else resumed. Every parameter
        that is not passed then comes from the file. A `tell` that has returned is on the disk, and
        several processes may share the file.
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
        surrogate: Any = AUTO,
        solver: Any = AUTO,
        acquisition: str = AUTO,
        on_duplicate: str = NEXT_BEST,
        n_initial_points: int | str = AUTO,
        objective: Any = None,
        direction: str | Sequence[str] = MINIMIZE,
        limits: Mapping[str, tuple[float | None, float | None]] | None = None,
        constraints: Sequence[Any] | None = None,
        noisy: bool | None = None,
        related: Sequence[Result | str | os.PathLike[str]] | None = None,
        storage: str | os.PathLike[str] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.surrogate = surrogate
        self.solver = solver
        self.acquisition = acquisition
        self.on_duplicate = on_duplicate
        self.n_initial_points = n_initial_points
        self.objective = objective
        self.direction = direction
        self.limits = limits
        self.constraints = constraints
        self.noisy = noisy
        self.related = related
        self.storage = storage
        self.random_state = random_state

    # These are made on first use, since a scikit-learn constructor only stores its parameters.
    _study: Study | None = None
    _planners: dict[bool, Planner] | None = None  # without and with noise

    @classmethod
    def from_study(cls, study: Study) -> Self:
        """Return an optimizer that works on an open study, with the study's own method."""
        optimizer = cls(storage=study.path)
        optimizer._study = study
        return optimizer

    def ask(
        self, n_points: int | None = None, *, fixed: Mapping[Any, Any] | None = None
    ) -> Design | list[Design]:
        """Return a design to evaluate, or a list of `n_points`. Each is pending until told.

        No design is one that is pending, nor without noise one that is known. A list is short if
        few designs are left. `fixed` holds some entries at the given values, for these designs.

        Raises
        ------
        SpaceExhausted
            If no design is left.
        """
        trials = self.hand_out(_count(n_points), fixed=fixed)
        return self._designs([trial.row for trial in trials], n_points)

    def suggest(
        self, n_points: int | None = None, *, fixed: Mapping[Any, Any] | None = None
    ) -> Design | list[Design]:
        """Return what `ask` would, and change nothing."""
        return self._designs(self._next_rows(_count(n_points), fixed, keep=False), n_points)

    def hand_out(
        self,
        n: int,
        run: int | None = None,
        max_calls: float = math.inf,
        fixed: Mapping[Any, Any] | None = None,
    ) -> list[Trial]:
        """Do as `ask`, for a `run` of at most `max_calls` calls, and return the trials."""
        # The model works while the store is unlocked, so another process may take the same designs
        # first. That shows under the lock, and the next attempt brings spare ones.
        study, spares = self.study_, itertools.count(step=SPARE_DESIGNS)
        while True:
            rows = self._next_rows(n + next(spares), fixed, keep=True)
            cache = self._planner().models.cache() if study.path else None
            trials = study.hand_out(rows, min(n, len(rows)), run, max_calls, cache)
            if trials or study.n_calls >= max_calls:
                return trials

    def tell(
        self,
        x: Any = NOT_GIVEN,
        y: Any = NOT_GIVEN,
        *,
        trial: ArrayLike | None = None,
        info: Any = None,
        replace: bool = False,
    ) -> None:
        """Record the value of one design or of many: all of them, or on an error none.

        When a script with `storage` tells the same table in each of its runs, the rows that the
        study already has are left out.

        Parameters
        ----------
        x : design, list of designs or data frame
            Asked for or not, in any order. May be left out if `trial` is given.
        y : float or dict of outputs, or for many designs a list or a data frame of those
            None, NaN or an infinity records a failure. A blank in a pandas column is not
            measured yet, and its row is left out.
        trial : int or list of int, optional
            The trial numbers, as in `pending`.
        info : JSON data, optional
            Kept with the trial. For many designs, a list with an entry each, or one for all.
        replace : bool, default=False
            Correct an earlier value or failure. Otherwise a design told twice keeps both.
        """
        if y is NOT_GIVEN:
            raise TypeError("tell needs a value: tell(x, y) or tell(y=y, trial=number).")
        study = self.study_
        reports = read_reports(study, x, y, trial, info)
        is_table = study.path is not None and trial is None and len(reports) > 1
        if_told: IfTold = "replace" if replace else "refuse"
        study.record(reports, if_told, columns=new_columns(study, x), may_be_known=is_table)

    def tell_known(self, x: Any, y: Any) -> None:
        """Do as `tell`, but leave out every result that the study already has."""
        study = self.study_
        reports, columns = read_reports(study, x, y), new_columns(study, x)
        study.record(reports, skip_known=True, columns=columns, may_be_known=True)

    def cancel(self, x: Any = NOT_GIVEN, *, trial: ArrayLike | None = None) -> None:
        """Withdraw pending designs, by design or by number. They may be asked for again."""
        self.study_.cancel(*identify(self.study_, x, trial)[:2])

    def discard(self, *, trial: ArrayLike) -> None:
        """Set spoilt trials aside. They stay in the log, and are neither values nor failures.

        Their designs may be asked for again. To undo it, tell the result with ``replace=True``.
        """
        self.study_.discard(identify(self.study_, NOT_GIVEN, trial)[1] or [])

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh from the designs `X` and their values `y`, and return the optimizer.

        The columns of a data frame are remembered, and matched by name in later calls.
        """
        if self.storage is not None:
            raise ValueError(
                f"fit starts afresh, which would discard the study in {self.storage}; "
                "add the data to it with tell(X, y)."
            )
        space = infer_space(X) if self.space is None else self.space
        fresh = type(self)(**self.get_params(deep=False) | {"space": space})
        fresh.check()
        fresh.tell(X, y)
        if fresh.study_.has_value:
            fresh.fit_models(keep=True)
        self._study, self._planners = fresh._study, fresh._planners
        return self

    def rows_of(self, X: Any) -> Rows:
        """Return designs, in any form that `tell` takes, as the rows that models see."""
        study = self._current()
        return read_designs(X, study.space, study.columns)[0]

    def predict(self, X: Any, return_std: bool = False, *, output: str | None = None) -> Any:
        """Return the model's estimate for each design, in the user's units, and change nothing.

        Parameters
        ----------
        X : design, list of designs or data frame
        return_std : bool, default=False
            Also return the standard deviations.
        output : str, optional
            The output to predict. By default it is the objective, or a column for each objective.
        """
        return self.predict_rows(self.rows_of(X), return_std, output=output)

    def predict_rows(
        self, rows: Rows, return_std: bool = False, *, output: str | None = None
    ) -> Any:
        """Do as `predict`, for the rows that models see."""
        study, fits = self.study_, self.fit_models()
        if output is not None:
            check_choice("output", output, study.output_shapes)
            return self._planner().models.predict_output(Data.of(study), output, rows, return_std)
        pairs = zip(fits.objectives, study.goal.signs, strict=True)
        columns = [in_user_units(fit, sign, rows, return_std) for fit, sign in pairs]
        if len(columns) == 1:
            return columns[0]
        return tuple(np.stack(columns, axis=-1)) if return_std else np.stack(columns, axis=-1)

    def agreement(self) -> list[Agreement]:
        """Return how well each cheaper level and each related study agrees with the target.

        Returns
        -------
        list of named tuples
            Each has the source's ``name`` and ``n_results``; the rank ``correlation`` of its model
            with the target's results in the first objective, NaN without three; and ``is_used``,
            whether the target's model leans on it now.
        """
        study, models = self._current(), self._planner().models
        if not isinstance(models, SourceModels):
            return []
        return list(models.agreement(Data.of(study), models.levels.target).values())

    def get_result(self) -> Result:
        """Return the best design (``x``, ``fun``) and all others (``x_iters``, ``func_vals``).

        While no design keeps the limits, ``success`` is False and ``message`` has the nearest miss.
        """
        if not self.__sklearn_is_fitted__():
            told = len(self.yi)
            cause = f"all {told} evaluations have failed" if told else "no value has been told"
            raise ValueError(f"There is no result yet: {cause}.")
        if not (result := self.summarize()).success and result.nearest_miss is None:
            raise ValueError(
                "There is no result yet: no design with a value meets the constraints."
            )
        return result

    def summarize(self, use_model: bool = True, is_interim: bool = False) -> Result:
        """Do as `get_result`, but also without a winner, and without reading the store again.

        Under noise, a stored study's estimates come from a model that is made from the file alone,
        so every reader names the same winner. An interim result saves that fit.
        """
        study, scores = self.study_, None
        if use_model and study.needs_model:
            data, planner = Data.of(study), self._planner()
            if study.path and not is_interim:
                planner = make_planner(self.get_params(deep=False), study, noisy=True)
            pairs = zip(planner.models.fitted(data).objectives, data.losses.T, strict=True)
            columns = [estimates(fit.predict(data.rows), y, data.repeats) for fit, y in pairs]
            scores = study.goal.signs * np.column_stack(columns)
        result = study.result(scores)
        if self._planners:  # making one would load the model's libraries
            result.n_initial = min(self._planner().n_initial(Data.of(study)), result.nfev)
        return result

    def fit_models(self, keep: bool = False) -> Fits:
        """Return the models, fitted to the study. With `keep`, later fits warm-start from them."""
        return self._planner().models.fitted(Data.of(self.study_), keep=keep)

    def check(self) -> None:
        """Raise if the parameters are wrong or do not suit each other, as the first `ask` would."""
        self._planner()

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and keep every trial.

        Another `space` or other `constraints` change the study, also in its `storage`. A trial that
        is then outside is learnt from, and cannot win. Another `objective`, `direction` or `limits`
        scores every trial anew from its outputs.
        """
        old = self.get_params(deep=False)
        if unknown := [name for name in params if name.partition("__")[0] not in old]:
            raise ValueError(f"Invalid parameter {unknown[0]!r}; choose from {list(old)}.")
        changed = params.keys() & old.keys()
        new, study = old | {name: params[name] for name in changed}, self._study
        if self.storage is None and study is not None and study.trials:
            if new["storage"] is not None:
                raise ValueError(
                    "This study is in memory. To store it, make an optimizer with storage and "
                    "call its tell(old.Xi, old.yi)."
                )
            edit_study(study, old, new, changed)
        else:
            is_same_file = self.storage is not None and new["storage"] == self.storage
            if is_same_file and changed & STORED and not StudyFile(new["storage"]).is_blank:
                edit_study(Study.open(new["storage"]), old, new, changed)
            study = None  # it is opened anew
        self.__dict__.update(new, _study=study, _planners=None)
        return super().set_params(**{name: params[name] for name in params.keys() - changed})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name in self._get_param_names():
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, bytes]:
        return {"pickled": cloudpickle.dumps(super().__getstate__())}  # which can hold a lambda

    def __setstate__(self, state: dict[str, bytes]) -> None:
        super().__setstate__(pickle.loads(state["pickled"]))

    def __dir__(self) -> list[str]:
        # Notebooks and scikit-learn evaluate every name listed, which would train a network.
        return sorted(set(object.__dir__(self)) - {"surrogate_", "solver_"})

    @property
    def pending(self) -> dict[int, Design]:
        """The designs asked for and not yet told, by trial number."""
        if (study := self._existing()) is None:
            return {}
        designs = study.space.inverse_transform(study.pending_rows)
        return {trial.number: x for trial, x in zip(study.pending, designs, strict=True)}

    @property
    def Xi(self) -> list[Design]:
        """The designs told, in the order told."""
        study = self._existing()
        return study.space.inverse_transform(study.rows) if study else []

    @property
    def yi(self) -> list[float]:
        """Their values, with NaN for a failure."""
        study = self._existing()
        return study.values.tolist() if study else []

    @property
    def study_(self) -> Study:
        """The trials and the goal, as this process last saw them."""
        if self._study is None:
            parameters = self.get_params(deep=False)
            study = open_study(parameters)
            study.method = study.method | described_method(parameters)
            self._study = study
        return self._study

    @property
    def space_(self) -> Space:
        """The space, as a `Space`."""
        return self.study_.space

    @property
    def surrogate_(self) -> Any:
        """The regressor, fitted to rows and to rescaled values in which lower is better."""
        self._current()
        return self.fit_models().objective.model.regressor

    @property
    def solver_(self) -> Any:
        """The solver in use."""
        return self._planner().solver

    def __sklearn_is_fitted__(self) -> bool:
        study = self._existing()
        return study is not None and study.has_value

    def _current(self) -> Study:
        """Return the study, with what other processes have added."""
        self.study_.refresh()
        return self.study_

    def _existing(self) -> Study | None:
        """Return the current study if there is one, and start none."""
        if self._study is None and (self.storage is None or StudyFile(self.storage).is_blank):
            return None
        return self._current()

    def _planner(self) -> Planner:
        study, planners = self.study_, self._planners or {}
        # Another process may have changed the study, and an old design may have widened its code.
        planners = {
            noisy: planner
            for noisy, planner in planners.items()
            if planner.space is study.space
            and planner.goal is study.goal
            and planner.related == study.related
        }
        if (noisy := study.is_noisy) not in planners:
            planners[noisy] = make_planner(self.get_params(deep=False), study, noisy)
            self._planners = planners
        return planners[noisy]

    def _next_rows(self, n: int, fixed: Mapping[Any, Any] | None, keep: bool) -> Rows:
        study = self._current()
        if study.functions:
            raise ValueError(
                f"The study needs the Python function {study.functions[0]} to propose designs. "
                "Open it in Python, and pass the function again."
            )
        space = study.space if fixed is None else study.space.fixing(fixed)
        planner, data = self._planner(), Data.of(study, space)
        rows = planner.next_rows(data, study.pending_rows, n, len(study.trials), keep)
        if not len(rows):
            which = "allowed" if space.is_constrained or space.canonical else space.size
            part = f" with {dict(fixed)}" if fixed else ""
            raise SpaceExhausted(f"All {which} designs{part} are known or pending.")
        return rows

    def _designs(self, rows: ArrayLike, n_points: int | None) -> Design | list[Design]:
        designs = self.space_.inverse_transform(rows)
        return designs[0] if n_points is None else designs


def _count(n_points: int | None) -> int:
    n = 1 if n_points is None else n_points
    return check_scalar(n, "n_points", Integral, min_val=1, max_val=MAX_BATCH)
