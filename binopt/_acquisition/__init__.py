"""What a solver minimises: rules that rate rows by a model's posterior, one rule a file."""

from binopt._acquisition._base import Acquisition, Compressed, Sum, as_predictor
from binopt._acquisition._confidence import LowerConfidenceBound
from binopt._acquisition._feasibility import Feasibility
from binopt._acquisition._hypervolume import HypervolumeImprovement
from binopt._acquisition._improvement import ExpectedImprovement, log_improvement

__all__ = [
    "Acquisition",
    "Compressed",
    "ExpectedImprovement",
    "Feasibility",
    "HypervolumeImprovement",
    "LowerConfidenceBound",
    "Sum",
    "as_predictor",
    "log_improvement",
]
