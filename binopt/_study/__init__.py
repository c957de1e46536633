"""What is known: the trials, the goal, the store and the result."""

import lazy_loader

# `Result` needs scipy.optimize, which takes longer to load than most commands take to run.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
