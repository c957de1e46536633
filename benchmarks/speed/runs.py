"""Whole runs: the bare loop, a large problem in large batches, and how busy workers are kept."""

import math
import time
from functools import partial

import numpy as np
from efficiency.peers import annealing, tune_annealing
from efficiency.tasks import get_task
from speed import peers
from speed.cells import BITS, Job, Row, Size
from speed.commands import BINOPT, on_copies
from speed.inputs import N_RANDOM, SEED, Campaign
from speed.storing import FILE

from binopt import BinaryActiveOptimizer, minimize

LARGE, BATCH, SEEDS = Size(1000, 5000), 50, range(3)
N_LENGTHS, N_ASKS = 5, 3  # of the history, at which TPE is asked; and how often at each
N_CALLS, ONLY_RANDOM = 100, {"n_initial_points": 10**9, "random_state": SEED}


def bare_minimize(watch, size):
    watch.repeat(minimize, np.sum, size.bits, n_calls=N_CALLS, **ONLY_RANDOM)


def bare_optimize(watch, size):
    optuna = peers.load_optuna()

    def objective(trial):
        return sum(trial.suggest_categorical(f"x{bit}", (0, 1)) for bit in range(size.bits))

    sampler = optuna.samplers.RandomSampler(SEED)
    watch.repeat(lambda: optuna.create_study(sampler=sampler).optimize(objective, N_CALLS))


def bare_run(watch, size):
    BinaryActiveOptimizer(size.bits, storage=FILE, **ONLY_RANDOM).suggest()  # makes the study
    on_copies(watch, FILE, *BINOPT, "run", FILE, f"--calls={N_CALLS}", "--", "echo", "0.5")


LOOPS = [
    Row(
        f"`minimize`, {N_CALLS} random designs",
        Job("binopt bare minimize", bare_minimize),
        [Job("Optuna, bare optimize", bare_optimize)],
        BITS,
    ),
    Row("`binopt run -- echo 0.5`, the same", Job("binopt command run", bare_run), sizes=BITS),
]


def default(watch, size, seed):
    task = get_task(f"nk-{size.bits}")
    optimizer = BinaryActiveOptimizer(task.space, random_state=seed)
    for lap in watch:
        if lap * BATCH >= size.n:
            break
        with watch:
            designs = optimizer.ask(BATCH)
        values = list(map(task.objective, designs))
        with watch:
            optimizer.tell(designs, values)
    return optimizer.get_result().fun


def tuned_annealing(watch, size):
    task = get_task(f"nk-{size.bits}")
    temperatures = tune_annealing(task, size.n)
    return np.median([annealing(task, size.n, seed, temperatures) for seed in range(10)])


def sampled_tpe(watch, size):
    """Ask at the middle of each equal part of a run, which gives the mean of a linear cost."""
    campaign = Campaign(size._replace(n=N_RANDOM))
    study, sites = peers.optuna_study(campaign, "TPESampler"), peers.distributions(campaign.space)
    for lap in watch:
        part, turn = divmod(lap - 1, N_ASKS)
        if part == N_LENGTHS:
            return
        missing = int((part + 0.5) * size.n / N_LENGTHS) - len(campaign.values)
        if turn == 0 and missing > 0:
            study.add_trials(peers.optuna_trials(campaign.space, *campaign.grow(missing)))
            study.tell(study.ask(sites), campaign.values.mean())  # takes the new trials in
        with watch:
            study.tell(study.ask(sites), campaign.values.mean())


def workers(watch, size, n_jobs=8, seconds=2.0):
    """Return the share of a stored run, start-up and end included, that the workers evaluate."""
    objective = get_task(f"glass-{size.bits}").objective

    def slow(x):
        time.sleep(seconds)
        return objective(x)

    start = time.perf_counter()
    minimize(slow, size.bits, n_calls=size.n, n_jobs=n_jobs, storage=FILE, random_state=SEED)
    return size.n * seconds / n_jobs / (time.perf_counter() - start)


whole = partial(Job, box=math.inf, cap=math.inf, starts_cold=True)
TPE = whole("Optuna TPE, nk run", sampled_tpe)
RACE = [
    *(
        Row(
            f"the default, seed {seed}",
            whole(f"binopt nk run, seed {seed}", partial(default, seed=seed), designs=BATCH),
            [TPE],
            [LARGE],
        )
        for seed in SEEDS
    ),
    Row("annealing, median of 10", whole("annealing, nk run", tuned_annealing), sizes=[LARGE]),
    Row("Optuna TPE", TPE, sizes=[LARGE]),
]
WORKERS = Row("8 workers", Job("binopt workers", workers, rehearse=False), sizes=[Size(48, 304)])
