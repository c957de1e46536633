"""Measure the search under fabrication rules, and write the tables of docs/fabrication.md.

    OMP_NUM_THREADS=1 python benchmarks/fabrication.py [PART ...] [PROBLEM ...]

The parts are default, outputs, annealing and speed.
Without arguments it measures everything. Every proposal is checked against the rules with SciPy,
independently of binopt's own code.
"""

import json
import sys
import time
from functools import partial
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
SIX_PORTS = [Mirror(1), MinFeature(2), Connected(1)]
PROBLEMS = {  # the rules, and the budgets B
    "six-ports": (SIX_PORTS, [50, 200]),
    "demux": ([MinFeature(2)], [50, 100]),
    "deflector-1000-60": ([MinFeature(3, periodic=True)], [100]),
    "splitter": ([MinFeature(2, periodic=True)], [50, 100]),  # not run before the final measurement
}
LONGEST_SIDES = 1, 2  # of the annealer's rectangles, in features; the better median counts
HOTTEST = 0.1  # its first temperature, as a share of the median change of value; 0.5 did worse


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


def optimize(function, space, n_calls, seed, score=None):
    """Return the values in order, and the CPU seconds of each ask."""
    optimizer = BinaryActiveOptimizer(space, objective=score, random_state=seed)
    values, seconds = [], []
    for _ in range(n_calls):
        start = time.process_time()
        x = optimizer.ask()
        seconds.append(time.process_time() - start)
        assert all(is_allowed(x, rule) for rule in space.constraints)
        optimizer.tell(x, outcome := function(x))
        values.append(float(score(outcome) if score else outcome))
    return values, seconds


def anneal(function, space, n_calls, seed, longest):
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
            temperature = HOTTEST * np.median(changes[-50:]) * 0.05 ** (len(known) / n_calls)
            row = trial if change < temperature * rng.standard_exponential() else row
        n_repeats = 0 if len(known) > n_known else n_repeats + 1
    return min(known.values())


def task(name):
    problem, (rules, budgets) = get_benchmark(name), PROBLEMS[name]
    return problem, Space(Binary(problem.space.shape), constraints=rules), budgets


def default(name, with_outputs=False):
    """Return for each budget the best value of each seed."""
    problem, space, budgets = task(name)
    function, score = (problem.outputs, problem.score) if with_outputs else (problem, None)
    runs = [optimize(function, space, max(budgets), seed, score)[0] for seed in SEEDS]
    return {str(budget): [min(run[:budget]) for run in runs] for budget in budgets}


def annealing(name):
    """Return the same for four times each budget."""
    problem, space, budgets = task(name)
    return {
        str(budget): min(
            (
                [anneal(problem, space, 4 * budget, s, side) for s in SEEDS]
                for side in LONGEST_SIDES
            ),
            key=np.median,
        )
        for budget in budgets
    }


def speed(side):
    """Return the mean milliseconds of asks 31 to 60, on the function of six-ports at this size."""

    def function(x):
        phases = np.pi * x * 1550 / np.arange(1450, 1651, 20)[:, None, None]
        powers = np.abs(np.fft.fft2(np.exp(1j * phases)) / x.size) ** 2
        return -6 * powers[:, [0, 0, 1, 1, -1, -1], [2, -2, 1, -1, 1, -1]].min(axis=1).mean()

    half = Count(1, low=side**2 // 2, high=side**2 // 2)
    found = {}
    for label, rules in ("none", []), ("three", SIX_PORTS), ("four", [*SIX_PORTS, half]):
        space = Space(Binary((side, side)), constraints=rules)
        found[label] = 1000 * np.mean(optimize(function, space, 60, 0)[1][30:])
    return found


def tables(results):
    def median(part, name, budget):
        values = results.get(part, {}).get(name, {}).get(str(budget))
        return f"{np.median(values):.3f}".replace("-", "−") if values else ""

    values = [
        [f"`{name}`", ", ".join(f"`{rule!r}`" for rule in rules), budget]
        + [median(part, name, budget) for part in ("default", "outputs", "annealing")]
        for name, (rules, budgets) in PROBLEMS.items()
        for budget in budgets
    ]
    columns = "B", "Default at B", "With outputs at B", "Annealing at 4 B"
    times = [
        [f"{side} × {side}", f"{ms['none']:.0f} ms"]
        + [f"{ms[label]:.0f} ms ({ms[label] / ms['none']:.1f} ×)" for label in ("three", "four")]
        for side, ms in results.get("speed", {}).items()
    ]
    return {
        "quality": markdown(["Problem", "Rules", *columns], values),
        "speed": markdown(["Mask", "No rules", "The three rules", "With an exact `Count`"], times),
    }


PARTS = {
    "default": (default, PROBLEMS),
    "outputs": (partial(default, with_outputs=True), ["demux", "deflector-1000-60"]),
    "annealing": (annealing, PROBLEMS),
    "speed": (speed, [8, 16, 32]),
}

if __name__ == "__main__":
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    names = set(sys.argv[1:]) - set(PARTS)
    for part in [each for each in sys.argv[1:] if each in PARTS] or PARTS:
        measure, cases = PARTS[part]
        for case in [each for each in cases if str(each) in names or not names]:
            results.setdefault(part, {})[str(case)] = measure(case)
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    renew(ROOT / "docs/fabrication.md", tables(results))
