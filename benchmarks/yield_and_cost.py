"""Trade yield against cost on a table of measured reactions, beside Optuna, in batches of 5.

    python benchmarks/yield_and_cost.py FOLDER [--seeds 10]

FOLDER holds `yield_and_cost.csv`: the direct arylation of Shields et al., Nature 590, 89 (2021),
with the costs from EDBO+. The figure is the share of the whole table's hypervolume.
"""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

import moocore
import optuna
import pandas as pd

from binopt import BinaryActiveOptimizer
from binopt.space import Categorical, Integer

BATCH, BUDGETS = 5, (30, 50)
DIRECTIONS = ["maximize", "minimize"]


def with_binopt(factors, measure, seed):
    space = [Integer(0, n - 1) if is_number else Categorical(range(n)) for n, is_number in factors]
    optimizer = BinaryActiveOptimizer(space, direction=DIRECTIONS, random_state=seed)
    for _ in range(BUDGETS[-1] // BATCH):
        designs = optimizer.ask(BATCH)
        optimizer.tell(designs, list(map(measure, designs)))
    return optimizer.yi


def with_optuna(sampler, factors, measure, seed):
    kinds = optuna.distributions
    variables = {
        str(i): kinds.IntDistribution(0, n - 1)
        if is_number
        else kinds.CategoricalDistribution(range(n))
        for i, (n, is_number) in enumerate(factors)
    }
    study = optuna.create_study(directions=DIRECTIONS, sampler=sampler(seed=seed))
    for _ in range(BUDGETS[-1] // BATCH):
        for trial in [study.ask(variables) for _ in range(BATCH)]:
            study.tell(trial, measure([trial.params[name] for name in variables]))
    return [trial.values for trial in study.trials]


METHODS = {
    "binopt": with_binopt,
    "Optuna TPE": partial(with_optuna, partial(optuna.samplers.TPESampler, constant_liar=True)),
    "Optuna GP": partial(with_optuna, optuna.samplers.GPSampler),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    optuna.logging.disable_default_handler()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    table = pd.read_csv(options.folder / "yield_and_cost.csv").drop(columns="new_index")
    values = table[["yield", "cost"]].to_numpy()
    columns = [
        pd.factorize(table[name], sort=True) for name in table.columns.drop(["yield", "cost"])
    ]
    designs = zip(*(codes.tolist() for codes, _ in columns), strict=True)
    results = dict(zip(designs, values.tolist(), strict=True))
    factors = [(len(levels), levels.dtype.kind in "if") for _, levels in columns]
    volume = partial(moocore.hypervolume, ref=[0, values[:, 1].max()], maximise=[True, False])
    for name, method in METHODS.items():
        runs = [method(factors, lambda x: results[tuple(x)], seed) for seed in range(options.seeds)]
        shares = [[volume(run[:n]) / volume(values) for n in BUDGETS] for run in runs]
        summary = pd.DataFrame(shares, columns=BUDGETS).agg(["mean", "sem"]).round(3).to_dict()
        print(json.dumps({"method": name, "seeds": len(runs), "share": summary}), flush=True)


if __name__ == "__main__":
    main()
