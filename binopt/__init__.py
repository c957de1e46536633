"""Find the best binary or discrete design when each evaluation is expensive."""

from binopt._minimize import minimize
from binopt._optimizer import BinaryActiveOptimizer, SpaceExhausted
from binopt._result import Result

__version__ = "0.1.0"
__all__ = ["BinaryActiveOptimizer", "Result", "SpaceExhausted", "minimize"]
