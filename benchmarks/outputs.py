"""What a search gains from a simulator's outputs, beside the same search on the score alone.

    python benchmarks/outputs.py [STUDY ...] [--seeds 10] [--first-seed 0]

All studies take about an hour on one core. Each run is added to benchmarks/results/outputs.json as
it ends, and a run that is there already is skipped.
"""

import argparse
import json
import time
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from binopt import BinaryActiveOptimizer
from binopt.objectives import get_benchmark
from binopt.space import Binary, Real

RESULTS = Path(__file__).parent / "results" / "outputs.json"


def thinned_array():
    """Switch off elements of a 40-element antenna, for low side lobes in its complex pattern."""
    steering = np.exp(1j * np.pi * np.outer(np.linspace(0, 1, 101), np.arange(40) - 19.5))
    return SimpleNamespace(
        space=Binary(40),
        outputs=lambda x: {"field": steering @ x + 1e-9},
        score=lambda out: 20 * np.log10(abs(out["field"][7:]).max() / abs(out["field"][0])),
    )


def reaction():
    """Find six rates of a chain of decays that reproduce a measured curve."""
    times = np.linspace(0.1, 6, 60)[:, None]

    def curve(x):
        return np.exp(-times * np.exp(3 * x[:3] - 2)) @ (x[3:] * [1, -2, 3])

    measured = curve(np.array([0.2, 0.55, 0.9, 0.7, 0.6, 0.4]))
    return SimpleNamespace(
        space=Real(0, 1, shape=6),
        outputs=lambda x: {"curve": curve(np.asarray(x))},
        score=lambda out: np.sqrt(np.mean((out["curve"] - measured) ** 2)),
    )


def useless():
    """Hide a spin glass's energy among random numbers, which only the score takes off again."""
    glass = get_benchmark("glass-30")

    def outputs(x):
        mask = 10 * np.random.default_rng(np.ravel(x).astype(int)).normal(size=4)
        return {"masked": np.append(mask, glass(x) - np.prod(mask) / 100)}

    def score(out):
        return out["masked"][4] + np.prod(out["masked"][:4]) / 100

    return SimpleNamespace(space=glass.space, outputs=outputs, score=score)


def advance(optimizer, simulate, marks):
    """Return the best value at each of these numbers of trials."""
    while len(optimizer.yi) < marks[-1]:
        x = optimizer.ask()
        optimizer.tell(x, simulate(x))
    return {mark: min(optimizer.yi[:mark]) for mark in marks}


def search(make, marks, seed, alone=False, **method):
    problem = get_benchmark(make) if isinstance(make, str) else make()
    objective = None if alone else problem.score
    optimizer = BinaryActiveOptimizer(
        problem.space, objective=objective, random_state=seed, **method
    )
    simulate = (lambda x: problem.score(problem.outputs(x))) if alone else problem.outputs
    return advance(optimizer, simulate, marks)


def other_band(seed):
    old, new = get_benchmark("filter4-48"), get_benchmark("filter4-48", band_nm=(500, 900))
    optimizer = BinaryActiveOptimizer(old.space, objective=old.score, random_state=seed)
    advance(optimizer, old.outputs, [200])
    return advance(optimizer.set_params(objective=new.score), old.outputs, [200, 230])


def ask_cost(n_outputs, seed):
    """Return CPU seconds of the first ask after 300 random trials, and of the next five."""
    problem = get_benchmark("filter4-48", wavelengths_nm=np.linspace(300, 2500, n_outputs))
    search(lambda: problem, [13], seed)  # loads the compiled code
    optimizer = BinaryActiveOptimizer(problem.space, objective=problem.score, random_state=seed)
    space = optimizer.space_
    designs = space.inverse_transform(space.sample(300, np.random.default_rng(seed)))
    optimizer.tell(designs, [problem.outputs(x) for x in designs])
    seconds = []
    for _ in range(6):
        start, x = time.process_time(), optimizer.ask()
        seconds.append(time.process_time() - start)
        optimizer.tell(x, problem.outputs(x))
    tracemalloc.start()
    optimizer.ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"first ask": seconds[0], "later asks": np.median(seconds[1:]), "MB": peak / 1e6}


SEARCHES = {
    "demux": partial(search, "demux", [100, 200]),
    "splitter": partial(search, "splitter", [50]),
    "filter": partial(search, "filter4-48", [50]),
    "new band": partial(search, partial(get_benchmark, "filter4-48", band_nm=(500, 900)), [200]),
    "deflector": partial(search, "deflector-1000-60", [60]),
    "array": partial(search, thinned_array, [50]),
    "reaction": partial(search, reaction, [30]),
    "useless": partial(search, useless, [60]),
    "filter, CNN": partial(search, "filter4-48", [50], surrogate="cnn"),
}
STUDIES = {
    **SEARCHES,
    **{f"{name}, score alone": partial(run, alone=True) for name, run in SEARCHES.items()},
    "changed band": other_band,
    **{f"ask, {n} outputs": partial(ask_cost, n) for n in (2201, 22001)},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=" | ".join(STUDIES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name in options.studies or STUDIES:
        runs = results.setdefault(name, {})
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            if str(seed) not in runs:
                figures = STUDIES[name](seed)
                runs[str(seed)] = {str(key): round(float(v), 4) for key, v in figures.items()}
                lines = [f"{json.dumps(key)}: {json.dumps(v)}" for key, v in results.items()]
                options.results.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        medians = {key: np.median([run[key] for run in runs.values()]) for key in runs[str(seed)]}
        print(
            name, *(f"{key}: {value:.4f}" for key, value in medians.items()), sep="; ", flush=True
        )


if __name__ == "__main__":
    main()
