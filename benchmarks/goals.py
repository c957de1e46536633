"""Limits and trade-offs on the `window` problem, and the time of an ask beside Optuna's.

python benchmarks/goals.py    # about five minutes; renews the table in docs/goals.md
"""

import json
import time
import warnings
from pathlib import Path

import numpy as np
import optuna
from pages import markdown, renew
from threadpoolctl import threadpool_limits

from binopt import BinaryActiveOptimizer
from binopt.objectives import get_benchmark

ROOT = Path(__file__).parent.parent
WINDOW = get_benchmark("window")
SEEDS, BUDGETS, N_TIMED = range(10), (75, 150), 4
TRADE_OFF = {"objective": ["visible", "infrared"], "direction": ["maximize", "minimize"]}
LIMITED = {"objective": "infrared", "limits": {"visible": (0.96, None)}}


def run(goal, seed, measure):
    """Return the measure at each budget, the optimizer, and the CPU seconds of each ask."""
    optimizer = BinaryActiveOptimizer(WINDOW.space, random_state=seed, **goal)
    figures, seconds = [], []
    for count in range(1, BUDGETS[-1] + 1):
        start = time.process_time()
        x = optimizer.ask()
        seconds.append(time.process_time() - start)
        optimizer.tell(x, WINDOW(x))
        if count in BUDGETS:
            figures.append(measure(optimizer.get_result()))
    return figures, optimizer, seconds


def optuna_seconds(result):
    """Return the mean CPU seconds of an ask of Optuna's GP sampler, on the same results."""
    choices = optuna.distributions.CategoricalDistribution(WINDOW.space.categories)
    variables = dict.fromkeys(result.site_names, choices)
    sampler = optuna.samplers.GPSampler(seed=0, deterministic_objective=True)
    study = optuna.create_study(directions=TRADE_OFF["direction"], sampler=sampler)
    for x, values in zip(result.x_iters[:-N_TIMED], result.func_vals.tolist(), strict=False):
        params = dict(zip(variables, x, strict=True))
        study.add_trial(optuna.create_trial(values=values, params=params, distributions=variables))
    seconds = []
    for _ in range(N_TIMED + 1):
        start = time.process_time()
        trial = study.ask(variables)
        seconds.append(time.process_time() - start)
        outputs = WINDOW([trial.params[name] for name in variables])
        study.tell(trial, [outputs[name] for name in TRADE_OFF["objective"]])
    return np.mean(seconds[1:])  # the first loads torch, and fits from scratch


def main():
    optuna.logging.disable_default_handler()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    fronts = [run(TRADE_OFF, seed, lambda result: result.hypervolume([0.7, 0.7])) for seed in SEEDS]
    limited = [run(LIMITED, seed, lambda result: result.fun)[0] for seed in SEEDS]
    figures = {
        "hypervolume": [each[0] for each in fronts],
        "infrared": np.nan_to_num(limited, nan=1.0).tolist(),  # 1 while no design is feasible
        # The last 30 asks hold a refit of the hyperparameters.
        "seconds": np.mean([each[2][-30:] for each in fronts]),
        "optuna_seconds": optuna_seconds(fronts[0][1].get_result()),
    }
    (ROOT / "benchmarks/results/goals.json").write_text(json.dumps(figures) + "\n")
    rows = [
        [label, *(f"{median:.{digits}f}" for median in np.median(figures[name], axis=0)), best]
        for label, name, digits, best in [
            ("hypervolume against (0.7, 0.7)", "hypervolume", 4, "0.110"),
            ("least infrared with visible ≥ 0.96", "infrared", 3, "0.403"),
        ]
    ]
    table = markdown(["", *(f"After {n}" for n in BUDGETS), "Best known before"], rows)
    ours, theirs = figures["seconds"], figures["optuna_seconds"]
    speed = (
        f"With two objectives and about 150 results, an ask takes {1000 * ours:.0f} ms, which is "
        f"{ours / theirs:.3f} of the {theirs:.1f} s of Optuna's GP sampler."
    )
    renew(ROOT / "docs/goals.md", {"goals": f"{table}\n\n{speed}"})


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
