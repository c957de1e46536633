"""What cheap levels and related studies save, for docs/sources.md.

OMP_NUM_THREADS=1 python benchmarks/sources.py [--seeds 0 10] [--time] [PROBLEM:METHOD ...]

Runs that results/sources.jsonl lacks are added to it, and then the tables are printed. The
constants of the search were tuned on diode and filter4-48, with seeds from 100 up.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np

from binopt import BinaryActiveOptimizer, minimize
from binopt.objectives import get_benchmark
from binopt.space import Fidelity, Space, as_space

RESULTS = Path(__file__).parent / "results"
STUDIES = Path(__file__).parent / "cache" / "sources"  # the related studies, made once
RATIO, COST = 20, 60  # coarse calls for a fine one; the budget, in fine calls
N_COARSE = 400  # in the plain recipe, which spends the rest on checking the best of them
N_RELATED, N_STUDIES = 200, 5  # results in a related study; the seeds take turns with the studies
DEFLECTOR = "deflector-1100-60"
COARSE = {
    "diode": {"resolution": 1},
    "filter4-48": {"wavelengths_nm": range(300, 2501, 100)},
    DEFLECTOR: {"resolution": 1},
}
SIMILAR = {
    "filter4-48": lambda: get_benchmark("filter4-48", band_nm=(430, 780)),
    DEFLECTOR: lambda: get_benchmark("deflector-1100-50"),
}
N_FRESH = {"filter4-48": 200, DEFLECTOR: 300}  # diode's and filter4-48's 300 are in efficiency.csv
N_USELESS = 66  # the budget with a source that is of no use; it is compared with 50 fresh calls
PLAN = [f"{name}:{method}" for name in COARSE for method in ("levels", "recipe")]
PLAN += [f"{name}:{method}" for name in SIMILAR for method in ("fresh", "related")]
PLAN += [f"filter4-48:{method}" for method in ("unrelated level", "unrelated", "inverted")]


def unrelated_to(problem):
    """Return a smooth function on the same space: a spin glass on the bits of each row."""
    space = as_space(problem.space)
    glass = get_benchmark(f"glass-{space.n_columns}", 1)
    return lambda x: glass(space.transform([x])[0].astype(int))


def with_levels(problem, coarse, cost, seed):
    space = as_space(problem.space)
    canonical = space.canonical and (lambda x: x | {"x": space.canonical(x["x"])})
    blocks = {"x": space.block, "mesh": Fidelity({"coarse": 1, "fine": RATIO})}
    result = minimize(
        lambda x: (problem if x["mesh"] == "fine" else coarse)(x["x"]),
        Space(blocks, canonical=canonical),
        max_cost=cost * RATIO,
        random_state=seed,
    )
    return np.cumsum(result.costs)[result.at_target] / RATIO, result.func_vals[result.at_target]


def recipe(problem, coarse, seed):
    result = minimize(coarse, problem.space, n_calls=N_COARSE, random_state=seed)
    best = np.argsort(result.func_vals)[: COST - N_COARSE // RATIO]
    return N_COARSE / RATIO + 1 + np.arange(len(best)), [problem(result.x_iters[i]) for i in best]


def related_study(name, method, seed):
    """Return a study of a similar problem, of an unrelated one, or the first in the wrong sense."""
    problem, seed = get_benchmark(name), 1000 + seed % N_STUDIES
    kind = "unrelated" if method == "unrelated" else "similar"
    func = unrelated_to(problem) if method == "unrelated" else SIMILAR[name]()
    STUDIES.mkdir(parents=True, exist_ok=True)
    path = STUDIES / f"{name}-{kind}-{seed}.db"
    study = minimize(func, problem.space, n_calls=N_RELATED, random_state=seed, storage=path)
    if method == "inverted":
        return minimize(func, problem.space, n_calls=0, x0=study.x_iters, y0=-study.func_vals)
    return path


def run(name, method, seed):
    """Return the cost so far at each fine call, in fine calls, and the values of those calls."""
    problem = get_benchmark(name)
    match method:
        case "levels":
            return with_levels(problem, get_benchmark(name, **COARSE[name]), COST, seed)
        case "unrelated level":
            return with_levels(problem, unrelated_to(problem), N_USELESS, seed)
        case "recipe":
            return recipe(problem, get_benchmark(name, **COARSE[name]), seed)
        case "fresh":
            n_calls, related = N_FRESH[name], None
        case _:
            n_calls = N_RELATED // 4 if method == "related" else N_USELESS
            related = [related_study(name, method, seed)]
    result = minimize(problem, problem.space, n_calls=n_calls, related=related, random_state=seed)
    return 1 + np.arange(result.nfev), result.func_vals


def record(name, method, seed):
    start = time.process_time()
    costs, values = map(np.asarray, run(name, method, seed))
    is_best = values < np.minimum.accumulate(np.append(np.inf, values))[:-1]
    return {
        "problem": name,
        "method": method,
        "seed": seed,
        "cost": costs[-1].item(),
        "n_fine": len(values),
        "seconds": round(time.process_time() - start, 1),
        "improvements": np.column_stack([costs, values])[is_best].round(5).tolist(),
    }


def time_asks(n_coarse=5000, n_fine=40, n_asks=12):
    """Print the median CPU time of an ask, with and without a cheap level among the results."""
    fine, coarse = get_benchmark("filter4-48"), get_benchmark("filter4-48", **COARSE["filter4-48"])
    designs = as_space(fine.space).rvs(n_coarse, 0)
    blocks = {"x": fine.space, "mesh": Fidelity({"coarse": 1, "fine": RATIO})}
    mixed = [{"x": x, "mesh": "coarse"} for x in designs]
    mixed += [{"x": x, "mesh": "fine"} for x in designs[:n_fine]]
    for name, space, told, func in [
        ("one level", fine.space, designs, fine),
        ("two levels", blocks, mixed, lambda x: (fine if x["mesh"] == "fine" else coarse)(x["x"])),
    ]:
        optimizer, seconds = BinaryActiveOptimizer(space, random_state=0), []
        optimizer.tell(told, list(map(func, told)))
        for _ in range(n_asks):
            start, x = time.process_time(), optimizer.ask()
            seconds.append(time.process_time() - start)
            optimizer.tell(x, func(x))
        print(f"{name}, {len(told)} results: {1000 * np.median(seconds):.0f} ms an ask")


def value_at(runs, cost):
    return np.median([min([y for c, y in each if c <= cost], default=np.inf) for each in runs])


def cost_of(runs, value):
    return np.median([min([c for c, y in each if y <= value], default=np.inf) for each in runs])


def report(records):
    def runs(name, method):
        return [r["improvements"] for r in records if (r["problem"], r["method"]) == (name, method)]

    with open(RESULTS / "efficiency.csv") as file:
        recorded = [row for row in csv.DictReader(file) if row["method"] == "binopt"]
    for name in COARSE:
        if earlier := [float(row["300"]) for row in recorded if row["problem"] == name]:
            print(f"{name}, 300 fine calls as in efficiency.csv: {np.median(earlier):.4f}")
        for method in sorted({each["method"] for each in records if each["problem"] == name}):
            own = [r for r in records if (r["problem"], r["method"]) == (name, method)]
            most = max(each["cost"] for each in own)
            costs = [cost for cost in (12, 25, 50, COST, 100, 200, 300) if cost < most + 1]
            line = ", ".join(f"{value_at(runs(name, method), c):.4f} at {c}" for c in costs)
            line += f"; {np.median([r['n_fine'] for r in own]):g} fine calls"
            line += f", {np.median([r['seconds'] for r in own]):.0f} s"
            for n in (50, N_RELATED) if runs(name, "fresh") else ():
                cost = cost_of(runs(name, method), value_at(runs(name, "fresh"), n))
                line += f"; fresh's value at {n} costs {cost:.1f}"
            print(f"{name}, {method}, {len(own)} seeds: {line}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=PLAN, metavar="PROBLEM:METHOD")
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 10], metavar=("FIRST", "STOP"))
    parser.add_argument("--results", type=Path, default=RESULTS / "sources.jsonl")
    parser.add_argument("--time", action="store_true", help="only time asks among many results")
    options = parser.parse_args()
    if options.time:
        return time_asks()
    options.results.touch()
    records = list(map(json.loads, options.results.read_text().splitlines()))
    done = {(each["problem"], each["method"], each["seed"]) for each in records}
    for each in options.runs:
        for seed in range(*options.seeds):
            if (*each.split(":"), seed) not in done:
                records.append(record(*each.split(":"), seed))
                with open(options.results, "a") as file:
                    print(json.dumps(records[-1]), file=file)
    return report(records)


if __name__ == "__main__":
    main()
