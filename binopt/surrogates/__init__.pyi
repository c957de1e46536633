from ._cnn import CNNRegressor as CNNRegressor
from ._fm import FactorizationMachineRegressor as FactorizationMachineRegressor
from ._gp._regressor import GPRegressor as GPRegressor
from ._mlp import MLPRegressor as MLPRegressor
from ._protocols import BayesianRegressor as BayesianRegressor
from ._protocols import Posterior as Posterior
from ._protocols import SurrogateMixin as SurrogateMixin
from ._torch import TorchRegressor as TorchRegressor
