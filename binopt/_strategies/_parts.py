"""From names and instances to a surrogate, an acquisition and a solver that work together."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sklearn.base import clone

from binopt import solvers, surrogates
from binopt._acquisition import Acquisition, ExpectedImprovement, LowerConfidenceBound, as_predictor
from binopt._models import RegressorModel
from binopt._study import check_choice
from binopt.solvers import Differentiable, Quadratic
from binopt.space import Space, as_plain
from binopt.surrogates import Posterior

Rule = Callable[[Posterior, float], Acquisition]  # from a posterior and the value to improve on

RULES: dict[str, Rule] = {
    "lcb": lambda posterior, best: LowerConfidenceBound(posterior),
    "ei": ExpectedImprovement,
}
# Classes are given by name, so that each is imported only when it is used.
SURROGATES = {
    "gp": "GPRegressor",
    "cnn": "CNNRegressor",
    "mlp": "MLPRegressor",
    "fm": "FactorizationMachineRegressor",
}
SOLVERS = {
    "ibo": "IBOSolver",
    "dpso": "DPSOSolver",
    "exhaustive": "ExhaustiveSolver",
    "annealing": "AnnealingSolver",
    "genetic": "GeneticSolver",
    "bee_colony": "BeeColonySolver",
    "local": "LocalSearchSolver",
    "climbing": "ClimbingSolver",
}
# surrogate="auto" is the first that the solver can minimise.
AUTO_SURROGATES = "gp", "cnn"


def make_parts(
    surrogate: Any,
    acquisition: str,
    solver: Any,
    space: Space,
    seed: int,
    noisy: bool,
    is_plain: bool = True,
) -> tuple[RegressorModel, str, Any]:
    """Return a model, the name of an acquisition and a solver, or say why they do not fit.

    A study `is_plain` if it has one objective, no limits and no sources, and so only one model.
    """
    if isinstance(surrogate, str):
        check_choice("surrogate", surrogate, ["auto", *SURROGATES])
        if surrogate == "auto":
            for name in AUTO_SURROGATES[:-1]:
                with suppress(ValueError):
                    return make_parts(name, acquisition, solver, space, seed, noisy, is_plain)
            surrogate = AUTO_SURROGATES[-1]
        surrogate = getattr(surrogates, SURROGATES[surrogate])()
    model = RegressorModel.prepared(surrogate, space, seed, noisy)
    if is_plain or acquisition != "auto":
        acquisition = _choose_acquisition(acquisition, model)
    if not is_plain and acquisition == "mean":
        raise ValueError(
            'acquisition="mean" cannot weigh limits, several objectives, levels of fidelity or '
            'related studies. Use acquisition="auto".'
        )
    if not is_plain and isinstance(solver, solvers.DimodSolver):
        raise ValueError(
            "With limits, several objectives, levels of fidelity or related studies, the "
            'acquisition is no QUBO, as DimodSolver needs. Use solver="auto".'
        )
    acquisition = "ei" if acquisition == "auto" else acquisition
    return model, acquisition, _make_solver(solver, model, acquisition, space)


def describe_part(part: Any) -> Any:
    """Return a parameter of the method as JSON data. Of a foreign object, only the name is kept."""
    if isinstance(plain := as_plain(part), str | int):
        return plain
    name = type(part).__name__
    if type(part).__module__.startswith("binopt."):
        with suppress(TypeError, AttributeError):
            return {
                "class": name,
                "parameters": json.loads(json.dumps(part.get_params(deep=False))),
            }
    return {"object": name}


def read_part(data: Any) -> Any:
    """Return the parameter that `describe_part` described, or "auto" for a foreign object."""
    if not isinstance(data, dict):
        return data
    for module, names in (surrogates, SURROGATES), (solvers, SOLVERS):
        if data.get("class") in names.values():
            return getattr(module, data["class"])(**data["parameters"])
    logging.getLogger("binopt").warning(
        "The study was run with a %s, which a file cannot hold, so the default takes its place.",
        data.get("object"),
    )
    return "auto"


def _choose_acquisition(name: str, model: RegressorModel) -> str:
    """Resolve "auto", and refuse an acquisition that `model` cannot support."""
    check_choice("acquisition", name, ["auto", "mean", *RULES])
    if name == "auto":
        return "ei" if model.is_bayesian else "lcb" if model.gives_std else "mean"
    if name != "mean" and not model.gives_std:
        raise ValueError(
            f"acquisition={name!r} needs an uncertainty, which {model.regressor!r} does not give. "
            'Use acquisition="mean", or a surrogate with predict(X, return_std=True), such as "gp".'
        )
    return name


def _make_solver(solver: Any, model: RegressorModel, acquisition: str, space: Space) -> Any:
    """Return a copy of the solver, or refuse one that cannot minimise the acquisition."""
    predictor = model.regressor
    gradient = predictor.predict_gradient if isinstance(predictor, Differentiable) else None
    if acquisition != "mean":
        predictor = as_predictor(predictor.predict, gradient)
    if isinstance(solver, str):
        check_choice("solver", solver, ["auto", *SOLVERS])
        if solver == "auto":
            is_quadratic = isinstance(predictor, Quadratic)
            solver = "annealing" if is_quadratic else "ibo" if gradient else "climbing"
        solver = getattr(solvers, SOLVERS[solver])()
    if isinstance(solver, type) or not hasattr(solver, "solve"):
        raise TypeError(f"solver must be a name or an instance with `solve`, not {solver!r}.")
    if hasattr(solver, "check"):
        solver.check(predictor, space)
    return clone(solver) if hasattr(solver, "get_params") else solver
