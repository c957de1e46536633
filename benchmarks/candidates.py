"""Asks over long lists of candidates: their CPU time, and how good the search is.

OMP_NUM_THREADS=1 python benchmarks/candidates.py
"""

import time

import numpy as np

from binopt import BinaryActiveOptimizer
from binopt.solvers import ClimbingSolver
from binopt.space import Binary, Categorical, Real, Space


def reals(n, rng):
    X, centre, weights = rng.random((n, 8)), rng.uniform(0.2, 0.8, 8), rng.uniform(0.5, 3, 8)

    def bowl(X):
        return (X - centre) ** 2 @ weights + 0.2 * np.sin(6 * X[:, 0]) * np.cos(5 * X[:, 1])

    return Real(0, 1, shape=8), X, bowl


def bits(n, rng):
    X = rng.integers(2, size=(n, 40), dtype=np.uint8)
    fields, couplings = rng.normal(size=40), 0.7 * rng.normal(size=39)

    def chain(X):
        spins = 2.0 * X - 1
        return spins @ fields + (spins[:, 1:] * spins[:, :-1]) @ couplings

    return Binary(40), X, chain


def sequences(n, rng):
    X = rng.integers(20, size=(n, 5))
    singles, pairs = rng.normal(size=(5, 20)), 0.5 * rng.normal(size=(20, 20))

    def energy(X):
        return singles[np.arange(5), X].sum(axis=1) + pairs[X[:, 0], X[:, 1]]

    return Categorical(range(20), shape=5), X, energy


def start(problem, n, seed, n_told, solver="auto"):
    block, X, objective = problem(n, np.random.default_rng(seed))
    optimizer = BinaryActiveOptimizer(Space(block, candidates=X), solver=solver, random_state=seed)
    optimizer.tell(X[:n_told], objective(X[:n_told]))

    def ask_and_tell(size):
        before = time.process_time()
        designs = np.array(optimizer.ask(size))
        seconds = time.process_time() - before
        optimizer.tell(designs, objective(designs))
        return round(seconds, 2)

    return ask_and_tell


def ranks(problem):
    """Return the rank of the first and the fourth proposal among all, by the acquisition."""
    searches, found = [], []

    class Recorded(ClimbingSolver):
        def solve(self, model, space, n=1, **options):
            rows, values = super().solve(model, space, n, **options)
            if len(searches) % 4 in (0, 3):
                every = np.concatenate([model.predict(chunk) for chunk in space.chunks()])
                found.append(1 + int((every < values[0] - 1e-5 * abs(values[0])).sum()))
            searches.append(n)
            return rows, values

    for seed in range(10):
        ask_and_tell = start(problem, 150_000, seed, 40, Recorded())
        for _ in range(4):
            ask_and_tell(1)
    return sorted(found)


if __name__ == "__main__":
    for problem in reals, bits, sequences:
        start(problem, 1000, 0, 60)(1)  # loads the compiled code
        for n in 150_000, 1_500_000:
            seconds = list(map(start(problem, n, 0, 60), [1, 1, 5]))
            print(f"{problem.__name__}, {n:,}: first ask, next, batch of 5 in seconds: {seconds}")
        print(f"{problem.__name__}: ranks among 150,000: {ranks(problem)}", flush=True)
