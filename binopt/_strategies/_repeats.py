"""Measuring a known design again, under noise."""

from dataclasses import dataclass

import numpy as np

from binopt._models import Data, Fits, estimates, noise_bound
from binopt._strategies import _policy as policy
from binopt.space import Rows


@dataclass(frozen=True)
class Confirmation:
    """Repeats the leading design if it is far better than all others, and that is not yet sure."""

    fits: Fits

    def propose(self, data: Data, pending: Rows, n: int, rng: np.random.Generator) -> Rows:
        predicted = self.fits.objective.predict(data.rows)
        scores = estimates(predicted, data.losses, data.repeats)
        scores = np.where(data.feasible & ~data.failed, scores, np.inf)
        leader, bound = int(scores.argmin()), noise_bound(data.losses)
        own = next((group for group in data.repeats if leader in group), [leader])
        best, worst = float(data.losses[own].min()), float(data.losses[own].max())
        is_outlier = best + bound < np.delete(scores, own).min(initial=np.inf) < np.inf
        is_unsure = len(own) == 1 or (len(own) < policy.MAX_CONFIRMATIONS and worst > best + bound)
        [key] = data.space.class_keys(data.rows[[leader]])
        is_due = is_outlier and is_unsure and key not in data.space.class_keys(pending)
        return data.rows[[leader] if is_due else []]
