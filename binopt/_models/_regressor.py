"""The one adapter from a scikit-learn regressor or pipeline to a model of a loss."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from binopt._models._posteriors import RegressorPosterior, TransformedPosterior
from binopt._models._targets import Targets
from binopt.solvers import Differentiable
from binopt.space import Rows, Space, Values
from binopt.surrogates import BayesianRegressor, Posterior, SurrogateMixin


class RegressorModel:
    """A regressor of the optimizer's own. Each fit may warm-start from the one before."""

    def __init__(self, regressor: Any, noisy: bool) -> None:
        self.regressor, self.noisy = regressor, noisy

    @classmethod
    def prepared(cls, surrogate: Any, space: Space, seed: int, noisy: bool) -> Self:
        """Clone and check the user's regressor, and fill in the parameters that were left open."""
        if hasattr(surrogate, "forward") and not hasattr(surrogate, "get_params"):
            raise TypeError(
                "surrogate is a torch module, not a regressor. Pass binopt.surrogates."
                "TorchRegressor(factory), where factory(n_columns) makes the module."
            )
        regressor = clone(surrogate)
        is_classifier = hasattr(regressor, "predict_proba") or isinstance(
            regressor, ClassifierMixin
        )
        if is_classifier or not hasattr(regressor, "predict"):
            raise TypeError(f"surrogate must be a scikit-learn regressor, not {surrogate!r}.")
        for name, value in regressor.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                regressor.set_params(**{name: seed})

        # Only the first step of a pipeline sees the rows. For the others, old samples change with
        # every fit, so they cannot warm-start.
        first = _steps(regressor)[0]
        if getattr(first, "space", False) is None:
            first.set_params(space=space)
        for part in (regressor, *regressor.get_params().values()):
            for name, value in _hooks(part).auto_in_loop(noisy).items():
                if getattr(part, name) == "auto" and (part is first or name == "noisy"):
                    part.set_params(**{name: value})
            _hooks(part).check(space.n_columns if part is first else None)
        return cls(regressor, noisy)

    @property
    def is_bayesian(self) -> bool:
        return isinstance(self._last, BayesianRegressor)

    @property
    def gives_std(self) -> bool:
        """Whether the regressor supports ``predict(X, return_std=True)``."""
        if isinstance(self._last, SurrogateMixin):
            return self._last.gives_std
        return "return_std" in inspect.signature(self._last.predict).parameters

    @property
    def takes_many_outputs(self) -> bool:
        """Whether the regressor is one of our own that fits many columns at once: a network."""
        is_own = isinstance(self.regressor, SurrogateMixin)
        return is_own and get_tags(self.regressor).target_tags.multi_output

    def unfitted(self, *, noisy: bool = False) -> Self:
        """Return a copy without any warm start. With `noisy`, the regressor expects noise."""
        model = type(self)(clone(self.regressor), self.noisy or noisy)
        if noisy and "noisy" in model._last.get_params():
            model._last.set_params(noisy=True)
        return model

    def fit(
        self, rows: Rows, losses: Values, used: NDArray[np.bool_] | slice = slice(None)
    ) -> "Fit":
        """Fit to the samples `used`. Among those, NaN counts as a little worse than any loss."""
        # Under noise, a logarithm would stretch the luckiest draws apart and bias the estimates.
        targets = Targets(losses, log=_hooks(self._last).wants_log_targets and not self.noisy)
        self.regressor.fit(rows[used], targets.values[used])
        return Fit(self, targets)

    def cache(self) -> dict[str, Any]:
        """Return, as JSON data, what a warm start needs."""
        return _hooks(self._last).cache()

    def restore(self, cache: dict[str, Any]) -> None:
        _hooks(self._last).restore(cache)

    @property
    def _last(self) -> Any:
        return _steps(self.regressor)[-1]


@dataclass(frozen=True)
class Fit:
    """A model that has been fitted to one quantity, and the targets that it was fitted to."""

    model: RegressorModel
    targets: Targets

    def predict(self, rows: Rows) -> Values:
        """Return the predicted losses."""
        return self.targets.invert(self.predict_targets(rows))

    def predict_targets(self, rows: Rows) -> Values:
        return np.ravel(self.model.regressor.predict(rows))

    def predict_with_std(self, rows: Rows) -> tuple[Values, Values]:
        """Return the predicted losses and their standard deviations."""
        if not self.model.gives_std:
            raise ValueError(f"{self.model.regressor!r} gives no uncertainty.")
        mean, std = self.model.regressor.predict(rows, return_std=True)
        return self.targets.invert(mean), self.targets.invert_std(mean, std)

    def posterior(self) -> Posterior:
        """Return the model as acquisitions take it."""
        if not self.model.is_bayesian:
            return RegressorPosterior(
                self.model.regressor, self.targets.values, self.model.gives_std
            )
        *transformers, last = _steps(self.model.regressor)
        posterior = last.posterior()
        return TransformedPosterior(posterior, transformers) if transformers else posterior

    def warp(self, loss: float) -> float:
        """Return a loss on the scale of the posterior."""
        if not np.isfinite(loss):
            return loss
        return float(self.posterior().warp(np.array([self.targets.transform(loss)]))[0])

    @property
    def gradient(self) -> Callable[[Rows], Any] | None:
        """The gradient of the predicted targets, if the regressor has one."""
        regressor = self.model.regressor
        return regressor.predict_gradient if isinstance(regressor, Differentiable) else None


def _steps(regressor: Any) -> list[Any]:
    """Return the estimators of a pipeline, which may be nested; or else the regressor alone."""
    if not isinstance(regressor, Pipeline):
        return [regressor]
    steps = [step for _, step in regressor.steps if step not in (None, "passthrough")]
    return [estimator for step in steps for estimator in _steps(step)]


def _hooks(estimator: Any) -> SurrogateMixin:
    return estimator if isinstance(estimator, SurrogateMixin) else SurrogateMixin()
