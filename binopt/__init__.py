"""Find the best binary or discrete design when each evaluation is expensive."""

import lazy_loader

__version__ = "0.2.0"

# scikit-learn takes a second to load, and neither a worker nor most commands need it.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["BinaryActiveOptimizer", "NoFeasibleDesign", "Result", "SpaceExhausted", "minimize"]
