"""The reading of inputs that the surrogates share."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from binopt.space import Rows


def checked_rows(model: Any, X: ArrayLike, fitted: str) -> Rows:
    """Return `X` as finite rows for `model`, which has the attribute `fitted` once it is fitted.

    A solver asks hundreds of times about a few rows, and scikit-learn's check takes longer than a
    small model does. So rows that it would pass unchanged do not go through it.
    """
    if (
        hasattr(model, fitted)
        and not hasattr(model, "feature_names_in_")
        and type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (model.n_features_in_,)
        and len(X)
        and np.isfinite(X).all()
    ):
        return X
    check_is_fitted(model, fitted)
    return validate_data(model, X, dtype=np.float64, reset=False)


def is_set(switch: bool | Literal["auto"]) -> bool:
    """Read a parameter whose "auto" is False, unless an optimizer has replaced it."""
    return switch != "auto" and bool(switch)
