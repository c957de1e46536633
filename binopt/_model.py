"""The surrogate as the loop uses it: fitted to the history, and only when that has changed."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from binopt._acquisition import gives_std
from binopt._history import History
from binopt._targets import Targets
from binopt.space import Rows, Values


@dataclass
class Fit:
    """A surrogate that was fitted to one revision of the history, and its targets."""

    surrogate: Any
    targets: Targets
    sign: int
    revision: int

    def predict(self, rows: Rows, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Predict in the user's units and sign."""
        invert = self.targets.invert
        if not return_std:
            return self.sign * invert(np.ravel(self.surrogate.predict(rows)))
        if not gives_std(self.surrogate):
            raise ValueError(f"{self.surrogate!r} gives no uncertainty.")
        mean, std = self.surrogate.predict(rows, return_std=True)
        return self.sign * invert(mean), self.targets.invert_std(mean, std)


class Model:
    """Keeps a surrogate up to date without letting a look at it change the run.

    A warm-started surrogate depends on how often it was fitted. So a look fits a copy, and the
    copy takes over only if designs are asked for on the very same data.
    """

    def __init__(self, surrogate: Any, sign: int, noisy: bool) -> None:
        self.surrogate = surrogate
        self._sign = sign
        # A logarithm would stretch the luckiest draws apart, and bias the estimates.
        self._log = getattr(surrogate, "wants_log_targets", False) and not noisy
        self._n_corrections = 0
        self._latest: Fit | None = None

    def fitted(self, history: History, *, keep: bool) -> Fit:
        """Return a fit to all of `history`; with `keep`, later fits go on from it."""
        if self._latest is None or self._latest.revision != history.revision:
            if not history.has_value:
                raise NotFittedError("There is no model yet: no design has been told with a value.")
            if history.n_corrections > self._n_corrections:
                surrogate = clone(self.surrogate)  # a warm start would remember the wrong value
            else:
                surrogate = self.surrogate if keep else copy.deepcopy(self.surrogate)
            targets = Targets(self._sign * history.values, self._log)
            surrogate.fit(history.rows.copy(), targets.values)
            self._latest = Fit(surrogate, targets, self._sign, history.revision)
        if keep:
            self.surrogate, self._n_corrections = self._latest.surrogate, history.n_corrections
        return self._latest
