"""How long AnnealingSolver and dwave-samplers take to reach the optimum of a QUBO.

    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/time_to_solution.py [--quick]

A full run writes benchmarks/results/time_to_solution.json.
"""

import argparse
import json
import math
from functools import partial
from pathlib import Path

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from speed.meter import clock

from binopt.solvers import AnnealingSolver, Search
from binopt.solvers._annealing import _temperatures
from binopt.solvers._qubo import Qubo
from binopt.space import Space

RESULTS = Path(__file__).parent / "results" / "time_to_solution.json"
FIRST_SEED = 1000  # the solvers' constants were chosen on seeds below 10
SWEEPS = {50: (2, 4, 8, 16, 32, 64, 128), 200: (4, 8, 16, 32, 64, 128, 256, 512, 1024)}


class Quadratic:
    """A dense QUBO with normal terms: in the bits ("uniform"), or in spins of ±1 ("glass")."""

    def __init__(self, family, n_bits, seed):
        self.matrix = np.triu(np.random.default_rng(seed).normal(size=(n_bits, n_bits)))
        if family == "glass":
            pairs = np.triu(self.matrix, 1)
            self.matrix = 4 * pairs - 2 * np.diag((pairs + pairs.T).sum(axis=1))
        self.n_bits = n_bits
        self.bqm = dimod.BinaryQuadraticModel(self.matrix, dimod.BINARY)

    def predict(self, rows):
        return np.einsum("ij,ij->i", rows @ self.matrix, rows)

    def to_qubo(self):
        return self.matrix, 0.0


def as_qubo(model):
    none = np.empty((0, model.n_bits))
    return Qubo(Search(model, Space(model.n_bits), 1, none, none, np.random.default_rng(0)))


def our_chains(model, n_chains, n_sweeps):
    """Return the energy that each chain reaches, which `solve` does not tell."""
    solver = AnnealingSolver(population_size=n_chains, n_iterations=n_sweeps)
    return model.predict(solver._run_chains(as_qubo(model)))


def peer_chains(model, n_chains, n_sweeps, beta_range=None):
    samples = SimulatedAnnealingSampler().sample(
        model.bqm, num_reads=n_chains, num_sweeps=n_sweeps, beta_range=beta_range, seed=0
    )
    return samples.record.energy


def mean_seconds(call, n_calls=10):
    call()
    with clock() as seconds:
        for _ in range(n_calls):
            call()
    return {kind: total / n_calls for kind, total in seconds.items()}


def chains_needed(energies, optimum):
    """Return how many chains reach the optimum with probability 0.99."""
    misses = np.mean(energies > optimum + 1e-9 * abs(optimum))
    return math.inf if misses == 1 else math.log(0.01) / math.log(max(misses, 0.01))


def annealing(family, n_bits, seed, n_sweeps_in_all):
    """Return the time to solution of each annealer at its best sweep count, and our ratios.

    "chains" is the time in the chains alone, and "call" adds the fixed cost of one call. The peer
    runs with its own temperatures and with ours, and the better of the two counts.
    """
    model = Quadratic(family, n_bits, seed)
    qubo = as_qubo(model)
    our_betas = 1 / (qubo.unit * _temperatures(qubo, 2))
    annealers = {
        "ours": partial(our_chains, model),
        "peer": partial(peer_chains, model),
        "peer_at_our_temperatures": partial(peer_chains, model, beta_range=our_betas.tolist()),
    }
    runs = {name: {} for name in annealers}
    for n_sweeps in SWEEPS[n_bits]:
        for name, chains in annealers.items():
            with clock() as seconds:
                energies = chains(n_sweeps_in_all // n_sweeps, n_sweeps)
            runs[name][n_sweeps] = energies, seconds
    # Nothing proves an optimum at these sizes: it is the best of every run and a much longer one.
    optimum = min(
        our_chains(model, 32, 4096).min(),
        *(energies.min() for run in runs.values() for energies, _ in run.values()),
    )

    result = {"family": family, "n_bits": n_bits, "seed": seed}
    smallest_solve = partial(
        AnnealingSolver(population_size=1, n_iterations=2).solve, model, n_bits
    )
    for name, run in runs.items():
        setup = mean_seconds(partial(annealers[name], 1, 2))
        fixed = mean_seconds(smallest_solve) if name == "ours" else setup
        times = {}
        for n_sweeps, (energies, seconds) in run.items():
            share = chains_needed(energies, optimum) / len(energies)
            times[n_sweeps] = {kind: share * (seconds[kind] - setup[kind]) for kind in setup}
        best = min(times, key=lambda n_sweeps: times[n_sweeps]["cpu"])
        call = {kind: times[best][kind] + fixed[kind] for kind in fixed}
        result[name] = {"sweeps": best, "chains": times[best], "call": call}
    peers = [result[name] for name in annealers if name != "ours"]
    result["ratio"] = {
        part: {
            kind: result["ours"][part][kind] / min(peer[part][kind] for peer in peers)
            for kind in ("wall", "cpu")
        }
        for part in ("chains", "call")
    }
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small sizes; writes nothing")
    quick = parser.parse_args().quick

    results = {"annealing": []}
    for n_bits in (50,) if quick else (50, 200):
        for family in ("uniform", "glass"):
            seeds = range(FIRST_SEED, FIRST_SEED + (1 if quick else 5))
            rows = [annealing(family, n_bits, seed, 2**13 if quick else 2**16) for seed in seeds]
            results["annealing"] += rows
            for part in ("chains", "call"):
                ratios = " ".join(f"{row['ratio'][part]['cpu']:.2f}" for row in rows)
                print(f"{family}-{n_bits}, {part}: our CPU time over the peer's: {ratios}")
    if not quick:
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
