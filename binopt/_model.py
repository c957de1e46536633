"""The surrogate as the loop uses it: fitted to the history, and only when that has changed."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from binopt._acquisition import gives_std
from binopt._study import Study
from binopt._targets import Targets
from binopt.space import Rows, Values


@dataclass
class Fit:
    """A surrogate that was fitted to one revision of the history, and its targets."""

    surrogate: Any
    failures: Any  # a second surrogate, fitted to 1 for each failure; or None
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

    def __init__(self, surrogate: Any, sign: int, noisy: bool, failures_apart: bool) -> None:
        # A failure is either a value worse than all others, or left to a model of its own.
        self._parts = {"values": surrogate}
        if failures_apart:
            self._parts["failures"] = clone(surrogate).set_params(noisy=True)
        self._sign = sign
        # A logarithm would stretch the luckiest draws apart, and bias the estimates.
        self._log = getattr(surrogate, "wants_log_targets", False) and not noisy
        self._n_corrections = 0
        self._latest: tuple[Fit, dict[str, Any]] | None = None

    def fitted(self, history: Study, *, keep: bool) -> Fit:
        """Return a fit to all of `history`; with `keep`, later fits go on from it."""
        if self._latest is None or self._latest[0].revision != history.revision:
            if not history.has_value:
                raise NotFittedError("There is no model yet: no design has been told with a value.")
            if history.n_corrections > self._n_corrections:
                parts = clone(self._parts)  # a warm start would remember the wrong value
            else:
                parts = self._parts if keep else copy.deepcopy(self._parts)
            self._latest = self._fit(parts, history), parts
        if keep:
            self._parts, self._n_corrections = self._latest[1], history.n_corrections
        return self._latest[0]

    def cache(self) -> dict[str, Any]:
        """Return the small JSON data that a new process needs to go on as this one would."""
        caches = {name: p.cache() for name, p in self._parts.items() if hasattr(p, "cache")}
        return caches and caches | {"n_corrections": self._n_corrections}

    def restore(self, cache: dict[str, Any]) -> None:
        """Go on from what `cache` returned; one that does not fit is ignored."""
        if isinstance(cache, dict) and type(cache.get("n_corrections")) is int:
            self._n_corrections = cache["n_corrections"]
            for name, part in self._parts.items():
                if hasattr(part, "restore") and isinstance(cache.get(name), dict):
                    part.restore(cache[name])

    def _fit(self, parts: dict[str, Any], history: Study) -> Fit:
        rows, targets = history.rows, Targets(self._sign * history.values, self._log)
        apart = np.isnan(history.values) & ("failures" in parts)
        parts["values"].fit(rows[~apart], targets.values[~apart])
        failures = parts["failures"].fit(rows, apart.astype(float)) if apart.any() else None
        return Fit(parts["values"], failures, targets, self._sign, history.revision)
