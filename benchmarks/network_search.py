"""How well the solvers minimise trained CNNs, and how enumeration streams one.

    python benchmarks/network_search.py [--jobs 2] [exactness] [equal_time] [streaming]

Updates benchmarks/results/network_search.json. The streaming part needs Linux.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from loops import HERE, enumerated_minimum, enumerated_snapshots, in_parallel, published_run, save
from speed.meter import clock, memory_meter

from binopt.objectives import get_benchmark
from binopt.solvers import AnnealingSolver, DPSOSolver, ExhaustiveSolver, IBOSolver
from binopt.surrogates import CNNRegressor

RESULTS = HERE / "results" / "network_search.json"
EQUAL_TIME_RUNS = {24: 2000, 40: 3000, 64: 500, 100: 500}  # bits: cycles


def exactness(n_jobs):
    """Count the sampled cycles in which IBO, from random starts, finds the enumerated minimum."""
    hits = {}
    for n_bits in (16, 20, 24):
        name, indices = f"filter2-{n_bits}", enumerated_snapshots(n_bits, 2000)
        snapshots = published_run(name, 0, 2000).snapshots
        minima = in_parallel(enumerated_minimum, [(name, 2000, i) for i in indices], n_jobs)
        found = [
            IBOSolver().solve(snapshots[i].surrogate_, n_bits, random_state=i)[0][0]
            for i in indices
        ]
        hits[n_bits] = {"hits": sum(map(np.array_equal, found, minima)), "cycles": len(indices)}
    return hits


def equal_time(n_jobs):
    return dict(
        zip(EQUAL_TIME_RUNS, in_parallel(race, EQUAL_TIME_RUNS.items(), n_jobs), strict=True)
    )


def race(n_bits, n_cycles):
    """Give each rival, at each of three population sizes, the CPU time that IBO took.

    Gaps are to the lowest value that any solver found, in standard deviations of the targets.
    """
    models = [s.surrogate_ for s in published_run(f"filter2-{n_bits}", 0, n_cycles).snapshots[3::4]]

    def measure(solver, models):
        start = time.process_time()
        values = [solver.solve(m, n_bits, random_state=i)[1][0] for i, m in enumerate(models)]
        return np.array(values), (time.process_time() - start) / len(models)

    measure(IBOSolver(), models[:1])  # torch prepares its kernels
    outcomes = {"IBO": measure(IBOSolver(), models)}
    for label, rival in (("DPSO", DPSOSolver), ("annealing", AnnealingSolver)):
        tries = []
        for size in (16, 64, 256):
            step = measure(rival(population_size=size, n_iterations=40), models[:3])[1] / 40
            n_iterations = int(np.ceil(outcomes["IBO"][1] / step))
            tries.append(measure(rival(population_size=size, n_iterations=n_iterations), models))
        outcomes[label] = min(tries, key=lambda outcome: outcome[0].mean())
    floor = np.min([values for values, _ in outcomes.values()], axis=0)
    return {
        label: {
            "seconds": t,
            "lowest_in": np.mean(v - floor < 1e-5),
            "mean_gap": np.mean(v - floor),
        }
        for label, (v, t) in outcomes.items()
    }


def streaming(n_jobs):
    # A new process for each size, so that no freed memory is there to be reused.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return {
            n_bits: pool.submit(stream, n_bits, n_members, n_jobs).result()
            for n_bits, n_members in ((24, 4), (26, 1))
        }


def stream(n_bits, n_members, n_jobs):
    problem = get_benchmark(f"filter2-{n_bits}")
    rows = problem.space.transform(problem.space.rvs(1000, random_state=0))
    model = CNNRegressor(n_members=n_members, max_epochs=20, random_state=0)
    model.fit(rows, problem.evaluate_rows(rows)).predict(rows)
    peak = memory_meter()
    with clock() as seconds:
        lowest = ExhaustiveSolver(n_jobs=n_jobs).solve(model, n_bits)[1][0]
    megabytes = {"above_warm": peak()}
    ibo_gap = IBOSolver().solve(model, n_bits, random_state=0)[1][0] - lowest
    return {"seconds": seconds, "megabytes": megabytes, "ibo_gap": ibo_gap}


def main():
    parts = {part.__name__: part for part in (exactness, equal_time, streaming)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {list(parts)}")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    for name in options.parts:
        measured = {name: parts[name](options.jobs)}
        print(measured, flush=True)
        save((json.loads(RESULTS.read_text()) if RESULTS.exists() else {}) | measured, RESULTS)


if __name__ == "__main__":
    main()
