"""Spaces of any size, an objective on each, and histories like those of a run."""

import math

import numpy as np

from binopt import BinaryActiveOptimizer
from binopt.constraints import Count, Linear
from binopt.objectives import get_benchmark
from binopt.space import Binary, Categorical, Integer, Real, Space

SEED = 7001  # nothing was tuned on it
N_RANDOM = 24


def _mask(bits):
    height = max(n for n in range(1, math.isqrt(bits) + 1) if bits % n == 0)
    return Space(Binary((height, bits // height)))


def _mixed(bits):
    layers = {
        "material": Categorical(range(4), shape=bits // 8),
        "nm": Real(10, 250, shape=bits // 8),
    }
    return Space(layers | {"on": Binary(bits // 4)})


def _knapsack(bits):
    weights = np.random.default_rng(SEED).integers(1, 100, bits)
    return Space(bits, constraints=[Linear(weights, high=weights.sum() // 4)])


def _least_shift(x):
    twice = x.astype(np.uint8).tobytes() * 2
    return list(min(twice[shift : shift + len(x)] for shift in range(len(x))))


# Each takes a number of bits, of which a category counts for two and a number for four.
SPACES = {
    "bits": Space,
    "2-D mask": _mask,
    "categories": lambda bits: Space(Categorical(range(4), shape=bits // 2)),
    "integers": lambda bits: Space(Integer(0, 15, shape=bits // 4)),
    "reals": lambda bits: Space(Real(0, 1, shape=bits // 4)),
    "mixed dict": _mixed,
    "Count": lambda bits: Space(bits, constraints=[Count(1, low=bits // 4, high=bits // 4)]),
    "Linear": _knapsack,
    "callable": lambda bits: Space(bits, constraints=[lambda x: x[::2].sum() <= bits // 4]),
    "canonical": lambda bits: Space(bits, canonical=_least_shift),
}


class Campaign:
    """A rugged objective and `size.n` results: random designs, then variants of the best so far."""

    def __init__(self, size, kind="bits"):
        self.space = SPACES[kind](size.bits)
        self.rng = np.random.default_rng(SEED)
        self._landscape = get_benchmark(f"nk-{self.space.n_columns}", SEED)
        self._rows, self.values = np.empty((0, self.space.n_columns)), np.empty(0)
        self._add(self.space.sample(N_RANDOM, self.rng))
        self.grow(size.n - len(self.values))

    @property
    def designs(self):
        return self.space.inverse_transform(self._rows)

    def evaluate(self, designs):
        return self._add(self.space.transform(designs)).tolist()

    def grow(self, n):
        """Add `n` new designs, and return them with their values."""
        start, known = len(self.values), {row.tobytes() for row in self._rows}
        while (missing := start + n - len(self.values)) > 0:
            count = min(missing, 8 + len(self.values) // 20)
            ranks = (len(self.values) / 4 * self.rng.random(count) ** 2).astype(int)
            parents = self._rows[np.argsort(self.values)[ranks]]
            rows = self.space.mutate(parents, self.rng, self.rng.geometric(0.25, count))
            new = {row.tobytes(): row for row in rows if row.tobytes() not in known}
            known.update(new)
            if new:
                self._add(np.array(list(new.values())))
        return self.space.inverse_transform(self._rows[start:]), self.values[start:]

    def optimizer(self, **parameters):
        """Return an optimizer that has been told all results, and has fitted nothing."""
        optimizer = BinaryActiveOptimizer(self.space, random_state=SEED, **parameters)
        optimizer.tell(self.designs, self.values)
        return optimizer

    def _add(self, rows):
        slope = np.square(rows - 0.3)[:, ~self.space.is_bit].sum(axis=1) / rows.shape[1]
        values = self._landscape.evaluate_rows(rows.round()) + slope
        self._rows, self.values = np.vstack([self._rows, rows]), np.append(self.values, values)
        return values
