"""Cells of the loop: each surrogate, solver, space and constraint, batches, and looking on."""

import math
from dataclasses import replace
from functools import partial

from dwave.samplers import SimulatedAnnealingSampler
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from speed import peers
from speed.cells import BITS, BOTH, SHORT_CAP, Job, Row
from speed.inputs import SEED, SPACES, Campaign

from binopt.solvers import DimodSolver

# A run is timed while its data grows by this factor, which spans several rounds of tuning.
GROWTH = 1.55
LEAP = 0.051  # of the data; three of them bring on a tuning of the default
PERIODIC = ("gp", "fm")  # surrogates that now and then do much more than in other cycles
AUTO = {"gp": "climbing", "cnn": "ibo", "mlp": "ibo", "fm": "annealing", "forest": "climbing"}
GENERAL = ["climbing", "annealing", "local", "dpso", "genetic", "bee_colony", "exhaustive"]
SPECIAL = {"ibo": ["cnn", "mlp", "fm"], "dimod": ["fm"]}
INSTANCES = {
    "forest": ExtraTreesRegressor(100, min_samples_leaf=3),  # as scikit-optimize's
    "dimod": DimodSolver(SimulatedAnnealingSampler(), **peers.ANNEALING),
}


def cycles(watch, size, surrogate, solver, kind, batch):
    """Ask and tell. To reach the rare slow cycles soon, every other lap leaps over quick ones."""
    campaign = Campaign(size, kind)
    parts = {"surrogate": surrogate, "solver": solver}
    optimizer = campaign.optimizer(**{key: INSTANCES.get(p, p) for key, p in parts.items()})
    for lap in watch:
        n = len(campaign.values)
        if lap > 1 and n > GROWTH * size.n:
            return
        leap = math.ceil(LEAP * n / batch) - 2
        if surrogate in PERIODIC and lap and lap % 2 == 0 and leap > 0:
            optimizer.tell(*campaign.grow(leap * batch))
            watch.skip(leap)
        with watch:
            designs = optimizer.ask(batch)
        values = campaign.evaluate(designs)
        with watch:
            optimizer.tell(designs, values)


def loop(surrogate="gp", solver=None, kind="bits", batch=1):
    solver = solver or AUTO[surrogate]
    name = f"binopt {surrogate} {solver}, {kind}" + (f", ask({batch})" if batch > 1 else "")
    is_full = surrogate in PERIODIC and solver == AUTO[surrogate]
    function = partial(cycles, surrogate=surrogate, solver=solver, kind=kind, batch=batch)
    return Job(name, function, box=15 if is_full else 1.5, starts_cold=True, designs=batch)


def peer_cycles(watch, size, start, kind):
    campaign = Campaign(size, kind)
    ask, tell = start(campaign)
    for lap in watch:
        if lap > 1 and len(campaign.values) > GROWTH * size.n:
            return
        with watch:
            design = ask()
        (value,) = campaign.evaluate([design])
        with watch:
            tell(value)


def peer_loop(name, start, kind="bits"):
    function = partial(peer_cycles, start=start, kind=kind)
    return Job(f"{name}, {kind}", function, box=1.5, starts_cold=True)


def optuna_gp(kind="bits"):
    """It is timed without constraints, which would only add to its work."""
    start = partial(peers.optuna_sampler, sampler="GPSampler", deterministic_objective=True)
    if kind in ("categories", "integers", "reals", "mixed dict"):
        return replace(peer_loop("Optuna GP", start, kind), cap=SHORT_CAP)
    return peer_loop("Optuna GP", start)


TPE = peer_loop("Optuna TPE", partial(peers.optuna_sampler, sampler="TPESampler"))
NEVERGRAD = peer_loop("Nevergrad", peers.nevergrad_lengler)
PEERS = {
    "gp": [optuna_gp()],
    "fm": [peer_loop("FM script", peers.fm_script)],
    "forest": [peer_loop("scikit-optimize", peers.skopt_forest)],
}

METHODS = [Row(f"{name}, {AUTO[name]}", loop(name), PEERS.get(name, ()), BOTH) for name in AUTO]
CHEAPEST = [Row("gp, climbing", loop(), [peer], BOTH) for peer in (TPE, NEVERGRAD)]
BATCHES = [
    Row(f"{name}, `ask({batch})`", loop(name, batch=batch), PEERS.get(name, ()), sizes)
    for name, batch, sizes in (("gp", 8, BOTH), ("gp", 50, BOTH), ("fm", 8, BOTH), ("cnn", 8, BITS))
]


def pairs(sizes):
    """Return each solver on each of its surrogates. Only the fewest bits can be enumerated."""
    enumerable = [size for size in sizes if size.bits == BITS[0].bits]
    return [
        Row(solver, loop(name, solver), PEERS.get(name, ()), own_sizes, column=name)
        for solver, names in (dict.fromkeys(GENERAL, AUTO) | SPECIAL).items()
        if (own_sizes := enumerable if solver == "exhaustive" else sizes)
        for name in names
    ]


def kinds(**sizes_by_surrogate):
    return [
        Row(kind, loop(name, kind=kind), [optuna_gp(kind)] if name == "gp" else (), sizes, name)
        for kind in SPACES
        for name, sizes in sizes_by_surrogate.items()
    ]


def predict(watch, size):
    campaign = Campaign(size)
    optimizer, designs = campaign.optimizer(), campaign.space.rvs(1000, SEED + 1)
    optimizer.predict(designs[:1])  # fits
    watch.repeat(optimizer.predict, designs, return_std=True)


def sklearn_predict(watch, size):
    campaign = Campaign(size)
    model = GaussianProcessRegressor(alpha=1e-6, optimizer=None).fit(
        campaign.designs, campaign.values
    )
    watch.repeat(model.predict, campaign.space.rvs(1000, SEED + 1), return_std=True)


def looking(name, look):
    def function(watch, size):
        watch.repeat(look, Campaign(size).optimizer())

    return Job(f"binopt {name}", function, box=0.2)


def optuna_looking(name, look):
    def function(watch, size):
        watch.repeat(look, peers.optuna_study(Campaign(size)))

    return Job(f"Optuna, {name}", function, box=0.2)


LOOKING = [
    Row(
        "`predict`, 1,000 designs",
        Job("binopt predict", predict),
        [Job("scikit-learn GP, predict", sklearn_predict)],
        BOTH,
    ),
    Row(
        "`get_result`",
        looking("get_result", lambda optimizer: optimizer.get_result()),
        [optuna_looking("trials", lambda study: (study.best_trial, study.trials))],
        BOTH,
    ),
    Row(
        "with `to_dataframe`",
        looking("to_dataframe", lambda optimizer: optimizer.get_result().to_dataframe()),
        [optuna_looking("trials_dataframe", lambda study: study.trials_dataframe())],
        BOTH,
    ),
    Row(
        "with `near_optimal`",
        looking("near_optimal", lambda each: each.get_result().near_optimal(min_distance=4)),
        sizes=BOTH,
    ),
]
