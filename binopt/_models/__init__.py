"""Fitting surrogates to what a study knows."""

from binopt._models._data import Data
from binopt._models._estimates import contradicted, estimates, noise_bound
from binopt._models._models import Fits, Models, in_user_units
from binopt._models._regressor import Fit, RegressorModel
from binopt._models._sources import Agreement, SourceFits, SourceModels

__all__ = [
    "Agreement",
    "Data",
    "Fit",
    "Fits",
    "Models",
    "RegressorModel",
    "SourceFits",
    "SourceModels",
    "contradicted",
    "estimates",
    "in_user_units",
    "noise_bound",
]
