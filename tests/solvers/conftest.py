import itertools
from types import SimpleNamespace

import numpy as np
import pytest


class Quadratic:
    """A model that offers only `predict` and `predict_gradient`, and counts what it scores."""

    def __init__(self, matrix, offset=0.0):
        self.matrix, self.offset = matrix, offset
        self.batches = []

    def predict(self, rows):
        self.batches.append(len(rows))
        return np.einsum("ij,ij->i", rows @ self.matrix, rows) + self.offset

    def predict_gradient(self, rows):
        return rows @ (self.matrix + self.matrix.T)


class QuadraticWithQubo(Quadratic):
    def to_qubo(self):
        return self.matrix, self.offset


@pytest.fixture(scope="session")
def quadratic():
    """Return a maker of dense quadratic models, from a matrix or from a size and a seed."""

    def make(matrix, seed=0, *, qubo=True, offset=0.0):
        if isinstance(matrix, int):
            matrix = np.triu(np.random.default_rng(seed).normal(size=(matrix, matrix)))
        return (QuadraticWithQubo if qubo else Quadratic)(matrix, offset)

    return make


@pytest.fixture(scope="session")
def brute_force():
    """Return a function that ranks every design of a space without its `enumerate`."""

    def rank(model, space):
        designs = itertools.product(space.block.categories, repeat=space.n_sites)
        rows = space.transform(designs)
        values = model.predict(rows)
        order = np.argsort(values)
        return SimpleNamespace(rows=rows[order], values=values[order])

    return rank
