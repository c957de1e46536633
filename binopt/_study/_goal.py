"""What is wanted of a simulator's outputs. Only the goal knows signs and limits."""

import math
import pickle
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from binopt._inputs import OutputError, Outputs, read_outputs, unused_name
from binopt._study._settings import check_choice
from binopt.space import Values, as_plain

__all__ = ["SIGNS", "AbsentFunction", "Goal", "OutputError"]

SIGNS = {"minimize": 1, "maximize": -1}
MAX_OBJECTIVES = 5


@dataclass(frozen=True)
class AbsentFunction:
    """Stands for the objective of a stored study, where only the function's name is known."""

    name: str

    def __call__(self, outputs: Outputs) -> float:
        raise OutputError(f"The objective {self.name} is a Python function, which is not at hand.")


class Goal:
    """Objectives with their directions, and limits on outputs, as in `BinaryActiveOptimizer`.

    Attributes
    ----------
    objectives : tuple
        For each, the name of an output, a function of the outputs, or an index into the output y.
    names : list of str
        What each is called in tables and plots.
    signs : ndarray
        An objective times its sign is a loss, which is to be minimised.
    limits : dict
        The (low, high) of each limited output, with None for no bound.
    """

    def __init__(
        self, objective: Any = None, direction: Any = "minimize", limits: Any = None
    ) -> None:
        self.objective, direction = as_plain(objective), as_plain(direction)
        self.objectives = _objectives(self.objective, direction)
        self.n_objectives = len(self.objectives)
        directions = direction if isinstance(direction, list) else [direction] * self.n_objectives
        if len(directions) != self.n_objectives:
            raise ValueError(
                f"direction has {len(directions)} entries for {self.n_objectives} objective(s)."
            )
        for each in directions:
            check_choice("direction", each, SIGNS)
        self.directions = list(map(str, directions))
        self.direction: Any = self.directions if self.n_objectives > 1 else self.directions[0]
        self.signs = np.array([SIGNS[each] for each in directions])
        if not isinstance(limits, Mapping | None):
            raise TypeError(f"limits must be a dict of name: (low, high), not {limits!r}.")
        self.limits = {name: _checked_limit(name, limit) for name, limit in (limits or {}).items()}
        self.names = _names(self.objectives, self.limits)
        numbered = {f"y_{each}" for each in self.objectives if isinstance(each, int)}
        if unnamed := sorted(numbered & self.limits.keys()):
            raise ValueError(
                f"A limit needs a named output, and {unnamed[0]} is an entry of a sequence. Return "
                "a dict of outputs, and list the objectives by name."
            )

    @property
    def sign(self) -> int:
        """The sign of the first objective."""
        return int(self.signs[0])

    @property
    def needs(self) -> list[str]:
        """The outputs that the goal names. What a function reads is not among them."""
        named = [
            each if isinstance(each, str) else "y" for each in self.objectives if not callable(each)
        ]
        return list(dict.fromkeys([*named, *self.limits]))

    @property
    def absent_functions(self) -> list[str]:
        return [each.name for each in self.objectives if isinstance(each, AbsentFunction)]

    def score(self, outputs: Outputs | None) -> Any:
        """Return the objective, or an array of them; a single NaN if the evaluation has failed.

        Raises
        ------
        OutputError
            If the outputs lack what the goal needs.
        """
        if outputs is None:
            return math.nan
        values = [self._objective_value(each, outputs) for each in self.objectives]
        has_nan = bool(self.limits) and np.isnan(self.extremes(outputs)).any()
        if has_nan or not all(map(math.isfinite, values)):
            return math.nan
        return values[0] if self.n_objectives == 1 else np.array(values)

    def extremes(self, outputs: Outputs) -> Values:
        """Return the least and the greatest entry of each limited output, as (limits, 2)."""
        limited = [_output(outputs, name) for name in self.limits]
        for name, value in zip(self.limits, limited, strict=True):
            if np.iscomplexobj(value):
                raise OutputError(f"The output {name!r} is complex; limit its magnitude instead.")
        return np.array([(np.min(each), np.max(each)) for each in limited], float).reshape(-1, 2)

    def excess(self, extremes: Values) -> Values:
        """Return by how much `extremes`, of shape (trials, limits, 2), break each limit, or 0."""
        low, high = np.array(list(self.limits.values()), float).reshape(-1, 2).T  # None is NaN
        with np.errstate(over="ignore"):
            return np.fmax(np.fmax(low - extremes[..., 0], extremes[..., 1] - high), 0)

    def changed(self, **given: Any) -> Self:
        """Return the goal with other arguments. Objectives that stay keep their directions."""
        objective = as_plain(given.get("objective", self.objective))
        names = objective if isinstance(objective, list) else [objective]
        kept = dict(zip(self.names, self.directions, strict=True))
        are_kept = all(isinstance(name, str) and name in kept for name in names)
        direction = [kept[name] for name in names] if are_kept else self.direction
        current = {"objective": objective, "direction": direction, "limits": self.limits}
        return type(self)(**current | given)

    def describe(self) -> dict[str, Any]:
        """Return the goal as JSON data. Of a function, only the name is kept."""

        def described(each: Any) -> Any:
            return {"function": _function_name(each)} if callable(each) else each

        is_list = isinstance(self.objective, list)
        objective = list(map(described, self.objective)) if is_list else described(self.objective)
        limits = {name: list(limit) for name, limit in self.limits.items()}
        return {"objective": objective, "direction": self.direction, "limits": limits}

    @classmethod
    def from_description(cls, data: Mapping[str, Any]) -> Self:
        """Return the goal that `describe` described, with an `AbsentFunction` for each function."""

        def read(each: Any) -> Any:
            if isinstance(each, list):
                return list(map(read, each))
            return AbsentFunction(each["function"]) if isinstance(each, dict) else each

        return cls(read(data.get("objective")), data["direction"], data.get("limits"))

    def _objective_value(self, objective: Any, outputs: Outputs) -> float:
        if isinstance(objective, int):
            values = np.ravel(_output(outputs, "y"))
            if len(values) != self.n_objectives:
                raise OutputError(
                    f"Got {len(values)} number(s) for {self.n_objectives} directions."
                )
            value, what = values[objective], "The output 'y'"
        elif isinstance(objective, str):
            value, what = _output(outputs, objective), f"The output {objective!r}"
        else:
            value, what = _call(objective, outputs), "The value of the objective"
        if type(value) is not float and (np.size(value) != 1 or np.iscomplexobj(value)):
            kind = "is complex" if np.size(value) == 1 else f"has {np.size(value)} entries"
            raise OutputError(
                f"{what} {kind}, but an objective is one real number. Compute one with "
                "objective=function, or for several objectives pass a list as direction."
            )
        return value if type(value) is float else float(np.ravel(value)[0])

    def __getstate__(self) -> dict[str, bytes]:
        import cloudpickle  # which can hold a lambda

        return {"pickled": cloudpickle.dumps(vars(self))}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        vars(self).update(pickle.loads(state["pickled"]))

    def __str__(self) -> str:
        aims = [f"{each} {name}" for each, name in zip(self.directions, self.names, strict=True)]
        limits = [limit_text(name, *limit) for name, limit in self.limits.items()]
        return ", ".join(aims) + f", with {' and '.join(limits)}" * bool(limits)


def limit_text(name: str, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"{name} ≥ {low:g}" if high is None else f"{name} ≤ {high:g}"
    return f"{low:g} ≤ {name} ≤ {high:g}"


def _objectives(objective: Any, direction: Any) -> tuple[Any, ...]:
    if objective is None:
        n = len(direction) if isinstance(direction, list) else 1
        objectives = ("y",) if n == 1 else tuple(range(n))
    else:
        objectives = tuple(objective) if isinstance(objective, list) else (objective,)
        if not all(callable(each) or (isinstance(each, str) and each) for each in objectives):
            raise TypeError(
                "objective must be the name of an output, a function of the outputs, or a list "
                f"of those, not {objective!r}."
            )
    if not 1 <= len(objectives) <= MAX_OBJECTIVES:
        raise ValueError(f"A study has 1 to {MAX_OBJECTIVES} objectives, not {len(objectives)}.")
    if twice := [each for each in objectives if objectives.count(each) > 1 and not callable(each)]:
        raise ValueError(f"The objective {twice[0]!r} is named twice.")
    return objectives


def _names(objectives: tuple[Any, ...], limited: Iterable[str]) -> list[str]:
    names: list[str] = []
    for index, each in enumerate(objectives):
        own = "y" if len(objectives) == 1 else f"y_{index}"
        names.append(each if isinstance(each, str) else unused_name(own, [*objectives, *limited]))
    return names


def _function_name(function: Any) -> str:
    if isinstance(function, AbsentFunction):
        return function.name
    return getattr(function, "__name__", type(function).__name__)


def _checked_limit(name: Any, limit: Any) -> tuple[float | None, float | None]:
    bounds = as_plain(limit)
    is_pair = isinstance(name, str) and isinstance(bounds, list) and len(bounds) == 2
    if not (is_pair and all(b is None or (isinstance(b, Real) and b == b) for b in bounds)):
        raise ValueError(
            f"A limit is name: (low, high), with None for no bound, not {name!r}: {limit!r}."
        )
    low = -math.inf if bounds[0] is None else float(bounds[0])
    high = math.inf if bounds[1] is None else float(bounds[1])
    if low > high or not (math.isfinite(low) or math.isfinite(high)):
        raise ValueError(f"The limit on {name!r} needs a bound, and low ≤ high; it is {limit!r}.")
    return low if math.isfinite(low) else None, high if math.isfinite(high) else None


def _output(outputs: Outputs, name: str) -> Any:
    if name not in outputs:
        advice = " Name the one to optimize with objective=." if name == "y" else ""
        raise OutputError(f"The outputs lack {name!r}; they are {list(outputs)[:20]}.{advice}")
    return outputs[name]


def _call(function: Callable[[Outputs], Any], outputs: Outputs) -> Any:
    # Copies, so that a function may work in place.
    own = {
        name: each.copy() if isinstance(each, np.ndarray) else each
        for name, each in outputs.items()
    }
    try:
        return (read_outputs(function(own)) or {"y": math.nan})["y"]
    except OutputError:
        raise
    except Exception as error:
        raise OutputError(
            f"The objective raised {error!r} on the outputs {list(outputs)[:20]}."
        ) from error
