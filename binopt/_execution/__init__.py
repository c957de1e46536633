"""`minimize` and its workers."""

import lazy_loader

# A worker must start without loading the optimizer.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
