"""From names and instances to a surrogate, an acquisition and a solver that work together."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from binopt import solvers, surrogates
from binopt._acquisition import RULES, Acquisition, gives_std
from binopt.space import Space

# The one place that knows the parts by name. Classes are looked up late, to import them late.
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
# solver="auto" is the first whose need the model meets.
AUTO_SOLVERS = {"to_qubo": "annealing", "predict_gradient": "ibo", "predict": "climbing"}


def make_parts(
    surrogate: Any, acquisition: str, solver: Any, space: Space, seed: int, noisy: bool
) -> tuple[Any, str, Any]:
    """Return a regressor, the name of an acquisition and a solver, or say why they do not fit."""
    if isinstance(surrogate, str):
        check_choice("surrogate", surrogate, ["auto", *SURROGATES])
        if surrogate == "auto":
            for name in AUTO_SURROGATES[:-1]:
                with suppress(ValueError):
                    return make_parts(name, acquisition, solver, space, seed, noisy)
            surrogate = AUTO_SURROGATES[-1]
        surrogate = getattr(surrogates, SURROGATES[surrogate])()
    model = _make_surrogate(surrogate, space, seed, noisy)
    acquisition = _choose_acquisition(acquisition, model)
    objective = model if acquisition == "mean" else Acquisition(model, acquisition)
    return model, acquisition, _make_solver(solver, model, objective, space)


def _make_surrogate(surrogate: Any, space: Space, seed: int, noisy: bool) -> Any:
    """Return an unfitted regressor of the optimizer's own, with what was left open filled in."""
    if hasattr(surrogate, "forward") and not hasattr(surrogate, "get_params"):
        raise TypeError(
            "surrogate is a torch module, not a regressor. Pass "
            "binopt.surrogates.TorchRegressor(factory), where factory(n_columns) makes the module."
        )
    model = clone(surrogate)
    is_classifier = hasattr(model, "predict_proba") or isinstance(model, ClassifierMixin)
    if is_classifier or not hasattr(model, "predict"):
        raise TypeError(f"surrogate must be a scikit-learn regressor, not {surrogate!r}.")
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})

    # Only the first step of a pipeline sees the rows; to the others, old rows change every time.
    first = model
    while isinstance(first, Pipeline):
        first = first[0]
    if getattr(first, "space", False) is None:
        first.set_params(space=space)
    if hasattr(first, "auto_in_loop"):
        meanings = first.auto_in_loop(noisy).items()
        first.set_params(**{name: v for name, v in meanings if getattr(first, name) == "auto"})
    for part in (model, *model.get_params().values()):
        if hasattr(part, "check"):
            part.check(space.n_columns if part is first else None)
    return model


def _choose_acquisition(name: str, model: Any) -> str:
    """Resolve "auto", and refuse an acquisition that `model` cannot support."""
    check_choice("acquisition", name, ["auto", "mean", *RULES])
    if name == "auto":
        return "ei" if hasattr(model, "latent") else "lcb" if gives_std(model) else "mean"
    if name != "mean" and not gives_std(model):
        raise ValueError(
            f"acquisition={name!r} needs an uncertainty, which {model!r} does not give. Use "
            'acquisition="mean", or a surrogate with predict(X, return_std=True), such as "gp".'
        )
    return name


def _make_solver(solver: Any, model: Any, objective: Any, space: Space) -> Any:
    """Return a solver of the optimizer's own, or refuse one that cannot minimise `objective`."""
    if isinstance(solver, str):
        check_choice("solver", solver, ["auto", *SOLVERS])
        if solver == "auto":
            solver = next(name for need, name in AUTO_SOLVERS.items() if hasattr(model, need))
        solver = getattr(solvers, SOLVERS[solver])()
    if isinstance(solver, type) or not hasattr(solver, "solve"):
        raise TypeError(f"solver must be a name or an instance with `solve`, not {solver!r}.")
    if hasattr(solver, "check"):
        solver.check(objective, space)
    return clone(solver) if hasattr(solver, "get_params") else solver


def check_choice(parameter: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless `value` is one of `choices`."""
    if value not in list(choices):
        raise ValueError(f"Unknown {parameter} {value!r}; choose from {list(choices)}.")
