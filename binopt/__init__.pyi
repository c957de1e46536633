from . import callbacks as callbacks
from . import constraints as constraints
from . import plots as plots
from . import solvers as solvers
from . import space as space
from . import surrogates as surrogates
from ._execution import minimize as minimize
from ._optimizer import BinaryActiveOptimizer as BinaryActiveOptimizer
from ._optimizer import SpaceExhausted as SpaceExhausted
from ._study import Result as Result
from .space import NoFeasibleDesign as NoFeasibleDesign

__version__: str
