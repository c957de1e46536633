from ._base import Search as Search
from ._base import Solver as Solver
from ._ibo import IBOSolver as IBOSolver
