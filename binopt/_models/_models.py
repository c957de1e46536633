"""The models of a study: fitted to its data, and only when that has changed."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from binopt._models._composite import CompositeFit, CompositeModel
from binopt._models._data import Data, Quantity, quantity_key
from binopt._models._outputs import OutputFit, OutputModel
from binopt._models._regressor import Fit, RegressorModel
from binopt.space import Rows, Values

FAILURES = "failures"  # the key of their model


@dataclass(frozen=True)
class Fits:
    """The fits to one revision of the data, in the order of its objectives and its limits."""

    objectives: list[Fit]
    limits: list[Fit]
    failures: Fit | None  # of 1 for a failure and 0 for a success
    by_key: dict[str, Fit]
    revision: int
    outputs: dict[str, OutputFit] = field(default_factory=dict)  # made when they are asked for

    @property
    def objective(self) -> Fit:
        return self.objectives[0]


class Models:
    """Keeps the models up to date, in such a way that looking at them does not change the run.

    A warm-started model depends on how often it was fitted. So a prediction fits a copy, and the
    copy replaces the original only if designs are then asked for on the same data.

    With `models_failures`, failures have a model of their own. Otherwise each counts as worse
    than every value. With `composes`, an objective that is a function is also learnt through the
    outputs that it reads, if the surrogate is Bayesian or a network.
    """

    def __init__(
        self, template: RegressorModel, models_failures: bool, composes: bool = False
    ) -> None:
        self._template, self._models_failures = template, models_failures
        self._composes = composes and (template.is_bayesian or template.takes_many_outputs)
        self._models: dict[str, Any] = {}  # each a `RegressorModel` or a `CompositeModel`
        self._stored: dict[str, Any] = {}  # caches for the models that are not made yet
        self._n_corrections = 0
        self._latest: tuple[Fits, dict[str, Any]] | None = None

    def fitted(self, data: Data, *, keep: bool = False) -> Fits:
        """Return the fits to `data`. With `keep`, later fits warm-start from them."""
        is_corrected = data.n_corrections > self._n_corrections
        if self._latest is None or self._latest[0].revision != data.revision:
            if data.failed.all():
                raise NotFittedError("There is no model yet: no design has been told with a value.")
            # After a correction, a warm start would remember the wrong value.
            models = {} if is_corrected else self._models if keep else copy.deepcopy(self._models)
            self._latest = self._fit(models, {} if is_corrected else self._stored, data), models
        if keep:
            self._models, self._n_corrections = self._latest[1], data.n_corrections
            self._stored = {} if is_corrected else self._stored
        return self._latest[0]

    def predict_output(self, data: Data, name: str, rows: Rows, return_std: bool) -> Any:
        """Predict an output in its shape, fitting a model to it if it has none."""
        told = ((trial.outputs or {}).get(name) for trial in data.told)
        if any(isinstance(value, np.ndarray | complex) for value in told):
            return self._output_fit(data, name).predict(rows, name, return_std)
        fits = self.fitted(data).by_key
        is_function = any(map(callable, data.goal.objectives)) and name in data.goal.names
        sign = -1 if quantity_key(name, -1) in fits and not is_function else 1
        if (key := f"output {name}" if is_function else quantity_key(name, sign)) not in fits:
            values = np.array([(trial.outputs or {}).get(name, np.nan) for trial in data.told])
            values = np.where(np.isfinite(values) & ~data.failed, values, np.nan)
            fits[key] = self._template.unfitted().fit(data.rows, values, ~np.isnan(values))
        return in_user_units(fits[key], sign, rows, return_std)

    def cache(self) -> dict[str, Any] | None:
        """Return the JSON data that a new process needs to go on as this one would."""
        caches = {key: cache for key, model in self._models.items() if (cache := model.cache())}
        state = {"n_corrections": self._n_corrections, "noisy": self._template.noisy}
        return self._stored | caches | state if caches else None

    def restore(self, cache: Any) -> None:
        """Go on from what `cache` returned. One that does not suit these models is ignored."""
        is_sound = isinstance(cache, dict) and type(cache.get("n_corrections")) is int
        if is_sound and cache.get("noisy") == self._template.noisy:
            self._n_corrections = cache["n_corrections"]
            self._stored = {key: each for key, each in cache.items() if isinstance(each, dict)}

    def _output_fit(self, data: Data, name: str) -> OutputFit:
        """Return the fit to an output that an objective has, or else one to that output alone."""
        fits = self.fitted(data)
        for fit in fits.objectives:
            if isinstance(fit, CompositeFit) and name in fit.composition.fit.columns.places:
                return fit.composition.fit
        if name not in fits.outputs:
            trials = [trial.outputs or {} for trial in data.told]
            used = [i for i, each in enumerate(trials) if np.isfinite(each.get(name, np.nan)).any()]
            if not used:
                raise NotFittedError(f"No trial has a finite value of the output {name!r}.")
            losses = np.nan_to_num(data.losses[used, 0], nan=np.inf)
            model = OutputModel(self._template, data.space)
            fits.outputs[name] = model.fit(
                data.rows[used], [trials[i] for i in used], losses, [name]
            )
        return fits.outputs[name]

    def _fit(self, models: dict[str, Any], stored: dict[str, Any], data: Data) -> Fits:
        def model_of(key: str) -> RegressorModel:
            if key not in models:
                models[key] = self._template.unfitted(noisy=key == FAILURES)
                if key in stored:
                    models[key].restore(stored[key])
            return models[key]

        def fit_to(quantity: Quantity) -> Fit:
            if not (quantity.function and self._composes):
                return model_of(quantity.key).fit(data.rows, quantity.losses, ~apart)
            if (key := f"outputs of {quantity.key}") not in models:
                models[key] = CompositeModel(model_of(quantity.key))
                models[key].restore(stored.get(key, {}))
            return models[key].fit(data, quantity, ~apart)

        apart = data.failed & self._models_failures
        quantities = {each.key: each for each in data.limits + data.objectives}
        fits = {key: fit_to(each) for key, each in quantities.items()}
        return Fits(
            [fits[each.key] for each in data.objectives],
            [fits[each.key] for each in data.limits],
            model_of(FAILURES).fit(data.rows, apart.astype(float)) if apart.any() else None,
            fits,
            data.revision,
        )


def in_user_units(
    fit: Fit, sign: int, rows: Rows, return_std: bool
) -> Values | tuple[Values, Values]:
    """Return a fit's predictions with the user's sign, and if asked their standard deviations."""
    if not return_std:
        return sign * fit.predict(rows)
    mean, std = fit.predict_with_std(rows)
    return sign * mean, std
