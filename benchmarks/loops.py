"""Optimizer runs that several benchmarks share, each kept on disk once it is done."""

import copy
import functools
import json
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config

from binopt import BinaryActiveOptimizer, Result
from binopt.objectives import get_benchmark
from binopt.solvers import AnnealingSolver, ExhaustiveSolver, IBOSolver
from binopt.space import as_space

HERE = Path(__file__).parent
N_INITIAL = 25
N_SNAPSHOTS = 40

PUBLISHED = {"acquisition": "mean", "on_duplicate": "random", "n_initial_points": N_INITIAL}
SHORT_ANNEALING = AnnealingSolver(population_size=1, n_iterations=4)
METHODS = {
    "published CNN-IBO": {"surrogate": "cnn", "solver": IBOSolver(rounding="paper"), **PUBLISHED},
    "published FM": {"surrogate": "fm", "solver": "annealing", **PUBLISHED},
    # As with IBO, a short search ends on fewer known designs, which suits the published loop.
    "published FM, short": {"surrogate": "fm", "solver": SHORT_ANNEALING, **PUBLISHED},
    "CNN-IBO": {"surrogate": "cnn", "solver": "ibo"},
    "FM": {"surrogate": "fm", "solver": "annealing"},
}


def kept(function):
    """Store each result under its arguments, so that a stopped benchmark resumes."""

    @functools.wraps(function)
    def lookup(*arguments):
        folder = Path(os.environ.get("BINOPT_BENCHMARK_CACHE", HERE / "cache"))
        path = folder / function.__name__ / f"{' '.join(map(str, arguments))}.pickle"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps(function(*arguments)))
            draft.replace(path)
        return pickle.loads(path.read_bytes())

    return lookup


def in_parallel(function, argument_lists, n_jobs):
    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(n_jobs)(delayed(function)(*arguments) for arguments in argument_lists)


def save(results, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = json.loads(
        json.dumps(results, default=lambda array: array.tolist()),
        parse_float=lambda text: float(f"{float(text):.5g}"),
    )
    path.write_text(json.dumps(rounded, indent=1) + "\n")


@dataclass
class Run:
    result: Result
    snapshots: list  # for seed 0, the optimizer at evenly spaced cycles up to the last

    @property
    def best_so_far(self):
        return np.minimum.accumulate(self.result.func_vals)


@kept
def run(name, method, seed, n_evaluations):
    problem = get_benchmark(name)
    space = as_space(problem.space).block  # the paper makes no use of the diode's symmetries
    optimizer = BinaryActiveOptimizer(space, random_state=seed, **METHODS[method])
    sampled = np.linspace(N_INITIAL, n_evaluations - 1, N_SNAPSHOTS + 1)[1:].round()
    snapshots = []
    for count in range(n_evaluations):
        x = optimizer.ask()
        if seed == 0 and count in sampled:
            snapshots.append(copy.deepcopy(optimizer))
        optimizer.tell(x, problem(x))
    return Run(optimizer.get_result(), snapshots)


def published_run(name, seed, n_cycles):
    return run(name, "published CNN-IBO", seed, N_INITIAL + n_cycles)


@kept
def enumerated_minimum(name, n_cycles, index):
    """Return the row that minimises one snapshot's network."""
    optimizer = published_run(name, 0, n_cycles).snapshots[index]
    return ExhaustiveSolver(n_jobs=1).solve(optimizer.surrogate_, optimizer.space_)[0][0]


def enumerated_snapshots(n_bits, n_cycles):
    """Return the numbers of the snapshots to enumerate: 2**24 designs take minutes."""
    every = 1 if n_bits <= 20 else 4
    return range(every - 1, min(N_SNAPSHOTS, n_cycles), every) if n_bits <= 24 else []
