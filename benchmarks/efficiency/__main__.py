"""How good a design each optimizer finds in how many evaluations.

    python benchmarks/efficiency                  # make the runs that the table lacks, and report
    python benchmarks/efficiency --forget binopt  # measure one method anew; the peers are kept

Each run is added to results/efficiency.csv as it ends, so a stopped benchmark resumes.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # to share code with the other benchmarks

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from peers import FAST_PEERS, SLOW_PEERS
from report import write_report
from runs import CHECKPOINTS, run
from tasks import BUDGETS, LARGE, PBO, TUNED, UNSEEN

ROOT = Path(__file__).parents[2]
TABLE = ROOT / "benchmarks/results/efficiency.csv"
KEY = ["problem", "method", "seed", "budget"]
COLUMNS = [*KEY, "ms", "failed", *map(str, CHECKPOINTS)]
OPTUNA = ["Optuna TPE", "Optuna GP"]
# Problems as people have them: the methods compared on each, and the budget.
PRACTICAL = {
    "diode plain": (["binopt"], 300),
    "alloy": (["binopt", "annealing"], 500),
    "filter4-24 free": (["binopt", *OPTUNA], 300),
    "filter4-48 limited": (["binopt", *OPTUNA], 300),
    "filter4-48 noisy": (["binopt"], 500),
    "glass-50 failing": (["binopt"], 300),
}


def plan():
    """Yield the problem, method, seed and budget of every run."""

    def runs(problems, methods, n_seeds, budget=None):
        for method in methods:
            for seed in range(min(n_seeds, 3) if method in SLOW_PEERS else n_seeds):
                for name in problems:
                    # Some peers plan for their budget, so each budget is a run of its own.
                    for each in sorted({budget or 300, budget or BUDGETS.get(name, 300)}):
                        yield name, method, seed, each

    for name in TUNED + LARGE + UNSEEN:
        yield from runs([name], ["binopt"], 10, BUDGETS.get(name, 300))
    yield from runs(PBO, ["binopt", *FAST_PEERS], 3)
    for name, (methods, budget) in PRACTICAL.items():
        yield from runs([name], methods, 10 if name == "diode plain" else 5, budget)
    yield from runs(TUNED, ["binopt ask(8)"], 10, 450)
    yield from runs(TUNED + LARGE + UNSEEN, FAST_PEERS, 10)
    yield from runs(TUNED + LARGE, ["FM with annealing", "CNN-IBO", *SLOW_PEERS], 10, 300)


def save(table, path):
    draft = path.with_suffix(".draft")
    table.sort_values(KEY).to_csv(draft, columns=COLUMNS, index=False, float_format="%.5g")
    draft.replace(path)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--forget", nargs="+", default=[], metavar="METHOD")
    parser.add_argument("--methods", nargs="*", help="run only these; none, to report only")
    parser.add_argument("--problems", nargs="+", help="run only these")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--table", type=Path, default=TABLE, help="another gets no report")
    options = parser.parse_args()

    table = pd.read_csv(options.table) if options.table.exists() else pd.DataFrame(columns=COLUMNS)
    rows = table[~table.method.isin(options.forget)].to_dict("records")
    done = {tuple(row[name] for name in KEY) for row in rows}
    missing = [
        key
        for key in plan()
        if key not in done
        and (options.methods is None or key[1] in options.methods)
        and (options.problems is None or key[0] in options.problems)
    ]
    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(options.jobs, return_as="generator_unordered", batch_size=1)
        for row in parallel(delayed(run)(*key) for key in missing):
            rows.append(row)
            save(pd.DataFrame(rows, columns=COLUMNS), options.table)
            print(*(row[name] for name in KEY), f"{row[str(row['budget'])]:.4g}", flush=True)
    if options.table == TABLE:
        write_report(pd.DataFrame(rows, columns=COLUMNS), ROOT)


if __name__ == "__main__":
    main()
