"""The model of an objective that is a function of the outputs (after Astudillo and Frazier 2019).

One model learns the score, and another the outputs that the function reads. The function turns the
predicted outputs into a second prediction of the score, and `stack` weighs the two.
"""

import copy
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from binopt._inputs import Outputs
from binopt._models._columns import Columns, names_read
from binopt._models._data import Data, Quantity
from binopt._models._outputs import Composition, OutputModel
from binopt._models._regressor import Fit, RegressorModel
from binopt._models._stacking import MAX_DEVIATION, N_RECORDS, Stack, stack
from binopt.space import Rows, Values
from binopt.surrogates import Posterior

# From our own tuning.
HELD_SHARE, MAX_HELD = 0.25, 24  # of the trials: the latest, which a first fit predicts
ENSEMBLE_ERROR = 0.3  # of the targets: the error that a network's members share
N_COMPARED = 32  # trials, in the test of whether the score follows one entry
MAGNITUDE_MEMORY = 0.9


class CompositeModel:
    """Fits both models, and first lets their last fits predict the results that are new.

    The state is JSON data: the "n_seen" trials of the last fit and the "checksum" of their losses,
    the "names" that the function reads, the "records" for `stack`, and the "magnitude_gains".
    """

    def __init__(self, score: RegressorModel) -> None:
        self._score = score
        self._outputs: OutputModel | None = None
        self._last: Fit | None = None
        self._state: dict[str, Any] = {}

    def fit(self, data: Data, quantity: Quantity, used: NDArray[np.bool_]) -> Fit:
        """Fit to the trials `used`. Among those, a failure counts as the worst trial."""
        n, losses = len(used), quantity.losses
        if _follows_one_entry(data, quantity):
            self._state = {}
            return self._score.fit(data.rows, losses, used)
        if not self._suits(losses):
            # The first trials must hold a value.
            n_seen = max(
                n - min(math.ceil(HELD_SHARE * n), MAX_HELD), int(np.isnan(losses).argmin()) + 1
            )
            self._state = {"n_seen": n_seen, "names": [], "records": [], "magnitude_gains": {}}
            self._last = None
        state, n_seen = self._state, self._state["n_seen"]
        new = n_seen + np.flatnonzero(~np.isnan(losses[n_seen:]))[-N_RECORDS:]
        last = (self._last or self._fit_first(n_seen, data, quantity, used)) if len(new) else None
        if isinstance(last, CompositeFit):
            rows, gains = data.rows[new], state["magnitude_gains"]
            trials = [data.told[index].outputs or {} for index in new]
            for name, gain in last.composition.fit.magnitude_gains(rows, trials).items():
                gains[name] = MAGNITUDE_MEMORY * gains.get(name, 0.0) + gain
            last = replace(last, composition=replace(last.composition, by_magnitude=self._rescaled))
            state["records"] = (state["records"] + last.records(rows, losses[new]))[-N_RECORDS:]
        self._last = self._fit_first(n, data, quantity, used)
        state.update(n_seen=n, checksum=_checksum(losses))
        return self._last

    def cache(self) -> dict[str, Any]:
        """Return, as JSON data, what a warm start needs."""
        outputs = {"outputs": self._outputs.regressor.cache()} if self._outputs else {}
        return self._state | outputs

    def restore(self, cache: dict[str, Any]) -> None:
        self._state = copy.deepcopy(cache)

    @property
    def _rescaled(self) -> frozenset[str]:
        """The complex outputs whose magnitudes have been predicted better on their own."""
        return frozenset(name for name, gain in self._state["magnitude_gains"].items() if gain > 0)

    def _fit_first(self, n: int, data: Data, quantity: Quantity, used: NDArray[np.bool_]) -> Fit:
        """Fit to the first `n` trials."""
        rows, losses, used, state = data.rows[:n], quantity.losses[:n], used[:n], self._state
        fit, function = self._score.fit(rows, losses, used), quantity.function
        sources = np.where(np.isnan(losses), np.nanargmax(losses), np.arange(n))[used]
        trials: list[Outputs] = [data.told[index].outputs or {} for index in sources]
        assert function is not None
        if not (names := names_read(function, trials, state["names"])):
            return fit
        if self._outputs is None or names != state["names"]:
            self._outputs, state["names"] = OutputModel(self._score, data.space), names
            self._outputs.regressor.restore(state.pop("outputs", {}))
        outputs = self._outputs.fit(rows[used], trials, losses[sources], names)
        composition = Composition(outputs, function, quantity.sign, self._rescaled)
        return CompositeFit(fit.model, fit.targets, composition, stack(state["records"]))

    def _suits(self, losses: Values) -> bool:
        """Tell whether the state, which may come from a file, is of most of these same losses."""
        try:
            state = self._state
            return bool(
                len(losses) / 2 <= state["n_seen"] <= len(losses)
                and state["checksum"] == _checksum(losses[: state["n_seen"]])
                and all(type(name) is str for name in [] + state["names"])
                and all(np.isfinite([float(a), float(b)]).all() for a, b in [] + state["records"])
                and all(type(gain) is float for gain in state["magnitude_gains"].values())
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            return False


@dataclass(frozen=True)
class CompositeFit(Fit):
    """A fit to the score, whose predictions move towards those from the outputs."""

    composition: Composition
    stack: Stack

    def predict_targets(self, rows: Rows) -> Values:
        own = super().posterior()
        mean, std = own.mean_std(rows)
        shift = own.unwarp(mean + self.shift(own, rows, mean, std)) - own.unwarp(mean)
        return super().predict_targets(rows) + shift

    def predict_with_std(self, rows: Rows) -> tuple[Values, Values]:
        std = super().predict_with_std(rows)[1]
        return self.predict(rows), self.stack.spread * std

    def posterior(self) -> Posterior:
        own = super().posterior()
        return CompositePosterior(self, own, own)

    @property
    def gradient(self) -> Callable[[Rows], Any] | None:
        own, weight = super().gradient, self.stack.weight
        if own is None or not (weight and self.model.takes_many_outputs):
            return own
        return lambda rows: (
            (1 - weight) * _unit(own(rows)) + weight * _unit(self.composition.gradient(rows))
        )

    def records(self, rows: Rows, losses: Values) -> list[list[float]]:
        """Return what `stack` needs of results that this fit has not seen."""
        own = super().posterior()
        mean, std = own.mean_std(rows)
        pairs = [
            self._deviations(own, each, mean, std) for each in (losses, self.composition(rows))
        ]
        return np.nan_to_num(np.transpose(pairs)).round(4).tolist()

    def shift(self, own: Posterior, rows: Rows, mean: Values, std: Values) -> Values:
        """Return what the outputs add to the `mean` of the score's `own` posterior."""
        if not (len(rows) and self.stack.weight):
            return np.zeros(len(rows))
        deviations = self._deviations(own, self.composition(rows), mean, std) + self.stack.bias
        return self.stack.weight * np.nan_to_num(deviations) * self._error(own, std)

    def _deviations(self, own: Posterior, losses: Values, mean: Values, std: Values) -> Values:
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = (own.warp(self.targets.transform(losses)) - mean) / self._error(own, std)
        return deviations.clip(-MAX_DEVIATION, MAX_DEVIATION)

    def _error(self, own: Posterior, std: Values) -> Values:
        return np.sqrt(
            std**2 + (own.noise if self.model.is_bayesian else ENSEMBLE_ERROR**2) + 1e-18
        )


@dataclass
class CompositePosterior:
    """The score's posterior, shifted and narrowed. `believed` also knows the pending designs."""

    fit: CompositeFit
    own: Posterior
    believed: Posterior

    def __post_init__(self) -> None:
        self.targets, self.noise = self.own.targets, self.own.noise
        self.warp, self.unwarp = self.own.warp, self.own.unwarp

    def mean_std(self, rows: Rows) -> tuple[Values, Values]:
        mean, std = self.own.mean_std(rows)
        mean = mean + self.fit.shift(self.own, rows, mean, std)
        if self.believed is not self.own:
            std = self.believed.mean_std(rows)[1]
        return mean, self.fit.stack.spread * std

    def condition_on(self, rows: Rows) -> Self:
        return replace(self, believed=self.believed.condition_on(rows))

    def sample(self, rows: Rows, normals: Values) -> Values:
        mean, std = self.mean_std(rows)
        return mean + std * normals


def _follows_one_entry(data: Data, quantity: Quantity) -> bool:
    """Tell whether the score is a monotonic function of one real number that it reads.

    That number then says no more than the score does.
    """
    told = np.flatnonzero(~np.isnan(quantity.losses))
    told = told[:: math.ceil(len(told) / N_COMPARED)]
    told = told[np.argsort(quantity.losses[told], kind="stable")]
    trials = [data.told[index].outputs or {} for index in told]
    assert quantity.function is not None
    columns = Columns(names_read(quantity.function, trials, []), trials)
    steps = np.sign(np.diff(columns.table(trials), axis=0))
    rises = (quantity.losses[told][1:] > quantity.losses[told][:-1])[:, None]
    is_monotonic = (steps == rises).all(axis=0) | (-steps == rises).all(axis=0)
    return not columns.complex_names and bool(is_monotonic.any())


def _unit(gradients: Rows) -> Rows:
    """Scale gradients to a typical length of 1, since the two models have different units."""
    return gradients / (np.linalg.norm(gradients) / len(gradients) ** 0.5 or 1.0)


def _checksum(losses: Values) -> int:
    return zlib.crc32(np.nan_to_num(losses, nan=np.inf, posinf=np.inf).tobytes())
