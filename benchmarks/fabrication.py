"""Measure the search under fabrication rules, and write the tables of docs/fabrication.md.

    OMP_NUM_THREADS=1 python benchmarks/fabrication.py [quality] [speed]

Every proposal is checked against the rules with SciPy, apart from binopt's own code.
"""

import json
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from pages import markdown, renew
from scipy import ndimage

from binopt import BinaryActiveOptimizer
from binopt.constraints import Connected, Count, MinFeature, Mirror
from binopt.objectives import get_benchmark
from binopt.space import Binary, Space

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks/results/fabrication.json"
SEEDS = range(10)  # constants were chosen on seeds from 100 up
BUDGETS = 100, 200
SIX_PORTS = [Mirror(1), MinFeature(2), Connected(1)]
PROBLEMS = {
    "six-ports": SIX_PORTS,
    "demux": [MinFeature(2)],
    "deflector-1000-60": [MinFeature(3, periodic=True)],
    "splitter": [MinFeature(2, periodic=True)],  # no constant was chosen on this one
}
# The annealer's longest side of a move, in features, and its first temperature, as a share of
# the median change of value. Each problem and budget counts the best of these.
ANNEALERS = list(product([1, 2], [0.1, 0.5]))


def is_allowed(x, rule):
    if isinstance(rule, Mirror):
        return (x == np.flip(x, rule.axis)).all()
    if isinstance(rule, Connected):
        return ndimage.label(x == rule.value)[1] == 1
    if isinstance(rule, Count):
        return rule.low <= (x == rule.value).sum() <= rule.high
    margin, square = rule.size * rule.periodic, np.ones((rule.size,) * x.ndim)
    padded = np.pad(x, margin, mode="wrap")
    opened = ndimage.binary_opening(padded, square) | ndimage.binary_opening(1 - padded, square)
    return opened[tuple(slice(margin, margin + side) for side in x.shape)].all()


def default(function, space, n_calls, seed):
    """Return the values in order, and the CPU seconds of each ask."""
    optimizer, values, seconds = BinaryActiveOptimizer(space, random_state=seed), [], []
    for _ in range(n_calls):
        start = time.process_time()
        x = optimizer.ask()
        seconds.append(time.process_time() - start)
        assert all(is_allowed(x, rule) for rule in space.constraints)
        values.append(function(x))
        optimizer.tell(x, values[-1])
    return values, seconds


def anneal(function, space, n_calls, seed, longest, hottest):
    """Paint random rectangles and repair them, with Metropolis acceptance. Repeats are free."""
    rng = np.random.default_rng(seed)
    size = next(rule.size for rule in space.constraints if isinstance(rule, MinFeature))
    row, known, changes = space.sample(1, rng), {}, []

    def value_of(row):
        if row.tobytes() not in known:
            known[row.tobytes()] = function(row.reshape(space.shape).astype(int))
        return known[row.tobytes()]

    n_repeats = 0
    while len(known) < n_calls:
        trial, n_known = row.reshape(space.shape).copy(), len(known)
        for _ in range(1 + n_repeats // 30):  # longer moves, once the short ones are all known
            sides = rng.integers(1, longest * size + 1, trial.ndim)
            corner = rng.integers(np.array(space.shape) - sides + 1)
            trial[tuple(map(slice, corner, corner + sides))] = 1 - trial[tuple(corner)]
        trial = space.repair(trial.reshape(1, -1), rng, row)
        if change := value_of(trial) - value_of(row):
            changes.append(abs(change))
            temperature = hottest * np.median(changes[-50:]) * 0.05 ** (len(known) / n_calls)
            row = trial if change < temperature * rng.standard_exponential() else row
        n_repeats = 0 if len(known) > n_known else n_repeats + 1
    return min(known.values())


def quality(name):
    problem = get_benchmark(name)
    space = Space(Binary(problem.space.shape), constraints=PROBLEMS[name])
    runs = [default(problem, space, max(BUDGETS), seed)[0] for seed in SEEDS]
    found = {}
    for budget in BUDGETS:
        found[f"default {budget}"] = [min(run[:budget]) for run in runs]
        rivals = [
            [anneal(problem, space, 4 * budget, s, *each) for s in SEEDS] for each in ANNEALERS
        ]
        found[f"annealing {4 * budget}"] = min(rivals, key=np.median)
    return found


def speed(side):
    """Return the mean milliseconds of asks 31 to 100, on the function of six-ports at this size."""

    def function(x):
        phases = np.pi * x * 1550 / np.arange(1450, 1651, 20)[:, None, None]
        powers = np.abs(np.fft.fft2(np.exp(1j * phases)) / x.size) ** 2
        return -6 * powers[:, [0, 0, 1, 1, -1, -1], [2, -2, 1, -1, 1, -1]].min(axis=1).mean()

    half = Count(1, low=side**2 // 2, high=side**2 // 2)
    found = {}
    for label, rules in ("none", []), ("three", SIX_PORTS), ("four", [*SIX_PORTS, half]):
        space = Space(Binary((side, side)), constraints=rules)
        found[label] = 1000 * np.mean(default(function, space, 100, 0)[1][30:])
    return found


def tables(results):
    values = [
        [f"`{name}`", ", ".join(f"`{rule!r}`" for rule in PROBLEMS[name])]
        + [f"{np.median(each):.3f}".replace("-", "−") for each in found.values()]
        for name, found in results["quality"].items()
    ]
    columns = [" at ".join(name.split()) for name in results["quality"]["demux"]]
    times = [
        [f"{side} × {side}", f"{ms['none']:.0f} ms"]
        + [f"{ms[label]:.0f} ms ({ms[label] / ms['none']:.1f} ×)" for label in ("three", "four")]
        for side, ms in results["speed"].items()
    ]
    return {
        "quality": markdown(["Problem", "Rules", *columns], values),
        "speed": markdown(["Mask", "No rules", "The three rules", "With an exact `Count`"], times),
    }


if __name__ == "__main__":
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for part in sys.argv[1:] or ["quality", "speed"]:
        measure, cases = {"quality": (quality, PROBLEMS), "speed": (speed, (8, 16, 32))}[part]
        results[part] = {case: measure(case) for case in cases}
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    renew(ROOT / "docs/fabrication.md", tables(results))
