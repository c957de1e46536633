"""Ask and tell: a scikit-learn estimator over a study and a strategy."""

from binopt._optimizer._optimizer import BinaryActiveOptimizer, SpaceExhausted
from binopt._optimizer._parameters import METHOD

__all__ = ["METHOD", "BinaryActiveOptimizer", "SpaceExhausted"]
