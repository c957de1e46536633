"""Measure the share of results that fall within two predicted standard deviations.

    python benchmarks/error_bars.py [--seeds 5] [PROBLEM ...]

"sample" fits to 20 and to 50 random results, and predicts 100 others. "next" predicts each batch
of 2 that a search asks for, from 20 to 80 results. "others" predicts the same 100 random designs
every 20 results of that search. The shares are written to benchmarks/results/error_bars.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from binopt import BinaryActiveOptimizer
from binopt.objectives import get_benchmark
from binopt.space import as_space

PROBLEMS = ["filter4-48", "diode", "demux", "glass-50", "labs-50", "nk-50", "splitter"]
RESULTS = Path(__file__).parent / "results" / "error_bars.json"


def covered(optimizer, designs, values):
    mean, std = optimizer.predict(designs, return_std=True)
    return np.mean(np.abs(values - mean) < 2 * std)


def coverage(problem, n_seeds):
    space, shares = as_space(problem.space), {"sample": [], "next": [], "others": []}
    designs = space.rvs(200, random_state=0)
    values = problem.evaluate_rows(space.transform(designs))
    for seed in range(n_seeds):
        for n in (20, 50):
            known = 100 + np.random.default_rng([seed, n]).permutation(100)[:n]
            optimizer = BinaryActiveOptimizer(space, random_state=seed)
            optimizer.tell([designs[i] for i in known], values[known])
            shares["sample"].append(covered(optimizer, designs[:100], values[:100]))
        optimizer = BinaryActiveOptimizer(space, random_state=seed)
        for n in range(0, 80, 2):
            batch = optimizer.ask(2)
            results = problem.evaluate_rows(space.transform(batch))
            if n >= 20:
                shares["next"].append(covered(optimizer, batch, results))
                if n % 20 == 0:
                    shares["others"].append(covered(optimizer, designs[:100], values[:100]))
            optimizer.tell(batch, results)
    return {kind: round(float(np.mean(each)), 3) for kind, each in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in options.problems:
        results[name] = {"seeds": options.seeds} | coverage(get_benchmark(name), options.seeds)
        print(name, results[name], flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
