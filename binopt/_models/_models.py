"""The models of a study: fitted to its data, and only when that has changed."""

import copy
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import NotFittedError

from binopt._models._data import Data
from binopt._models._regressor import Fit, RegressorModel


@dataclass(frozen=True)
class Fits:
    """The fits to one revision of the data."""

    objective: Fit
    failures: Fit | None  # of 1 for a failure and 0 for a success
    revision: int


class Models:
    """Keeps the models up to date, in such a way that looking at them does not change the run.

    A warm-started model depends on how often it was fitted. So a prediction fits a copy, and the
    copy replaces the original only if designs are then asked for on the same data.
    """

    def __init__(self, model: RegressorModel, models_failures: bool) -> None:
        # A failure either has a model of its own, or counts as worse than every value.
        self._models = {"values": model}
        if models_failures:
            self._models["failures"] = model.unfitted(noisy=True)
        self._noisy, self._n_corrections = model.noisy, 0
        self._latest: tuple[Fits, dict[str, RegressorModel]] | None = None

    def fitted(self, data: Data, *, keep: bool = False) -> Fits:
        """Return the fits to `data`. With `keep`, later fits warm-start from them."""
        if self._latest is None or self._latest[0].revision != data.revision:
            if data.failed.all():
                raise NotFittedError("There is no model yet: no design has been told with a value.")
            if data.n_corrections > self._n_corrections:
                # A warm start would remember the wrong value.
                models = {name: model.unfitted() for name, model in self._models.items()}
            else:
                models = self._models if keep else copy.deepcopy(self._models)
            self._latest = _fit(models, data), models
        if keep:
            self._models, self._n_corrections = self._latest[1], data.n_corrections
        return self._latest[0]

    def cache(self) -> dict[str, Any] | None:
        """Return the JSON data that a new process needs to go on as this one would."""
        caches = {name: cache for name, model in self._models.items() if (cache := model.cache())}
        return (
            caches | {"n_corrections": self._n_corrections, "noisy": self._noisy}
            if caches
            else None
        )

    def restore(self, cache: Any) -> None:
        """Go on from what `cache` returned. One that does not suit these models is ignored."""
        is_sound = isinstance(cache, dict) and type(cache.get("n_corrections")) is int
        if is_sound and cache.get("noisy", self._noisy) == self._noisy:
            self._n_corrections = cache["n_corrections"]
            for name, model in self._models.items():
                if isinstance(cache.get(name), dict):
                    model.restore(cache[name])


def _fit(models: dict[str, RegressorModel], data: Data) -> Fits:
    apart = data.failed & ("failures" in models)
    objective = models["values"].fit(data.rows, data.losses, ~apart)
    failures = models["failures"].fit(data.rows, apart.astype(float)) if apart.any() else None
    return Fits(objective, failures, data.revision)
