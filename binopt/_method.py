"""From names and instances to a surrogate, an acquisition and a solver that work together."""

from collections.abc import Collection
from typing import Any

from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from binopt import solvers, surrogates
from binopt._acquisition import RULES, gives_std
from binopt.space import Space

# The one place that knows the parts by name. Classes are looked up late, to import them late.
SURROGATES = {
    "auto": "CNNRegressor",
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
}
# solver="auto" is the first whose need the model meets.
AUTO_SOLVERS = {"to_qubo": "annealing", "predict_gradient": "ibo", "predict": "genetic"}


def make_surrogate(surrogate: Any, space: Space, seed: int, noisy: bool) -> Any:
    """Return an unfitted regressor of the optimizer's own, with what was left open filled in."""
    if isinstance(surrogate, str):
        check_choice("surrogate", surrogate, SURROGATES)
        surrogate = getattr(surrogates, SURROGATES[surrogate])()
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


def choose_acquisition(name: str, model: Any) -> str:
    """Resolve "auto", and refuse an acquisition that `model` cannot support."""
    check_choice("acquisition", name, ["auto", "mean", *RULES])
    if name == "auto":
        return "lcb" if gives_std(model) else "mean"
    if name != "mean" and not gives_std(model):
        raise ValueError(
            f"acquisition={name!r} needs an uncertainty, which {model!r} does not give. Use "
            'acquisition="mean", or a surrogate with predict(X, return_std=True), such as "cnn".'
        )
    return name


def make_solver(solver: Any, objective: Any, space: Space) -> Any:
    """Return a solver of the optimizer's own, or refuse one that cannot minimise `objective`."""
    if isinstance(solver, str):
        check_choice("solver", solver, ["auto", *SOLVERS])
        if solver == "auto":
            solver = next(name for need, name in AUTO_SOLVERS.items() if hasattr(objective, need))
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
