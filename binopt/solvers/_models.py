"""What a solver may need of the model that it minimises."""

from typing import Any, Protocol, runtime_checkable

from binopt.space import Rows, Values


@runtime_checkable
class Predictor(Protocol):
    """A model that scores rows, such as any fitted scikit-learn regressor."""

    def predict(self, rows: Rows, /) -> Values:
        """Return one value for each row."""


@runtime_checkable
class Differentiable(Predictor, Protocol):
    """A model with a gradient, which `IBOSolver` follows."""

    def predict_gradient(self, rows: Rows, /) -> Rows:
        """Return the gradient of `predict` at each row. Bits may lie between 0 and 1."""


@runtime_checkable
class Quadratic(Predictor, Protocol):
    """A model that is a quadratic form in its bits (a QUBO), which compiled code can search."""

    def to_qubo(self) -> tuple[Any, float]:
        """Return ``(Q, offset)`` such that the prediction for bits x is ``x @ Q @ x + offset``."""
