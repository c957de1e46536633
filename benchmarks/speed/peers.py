"""Other optimizers, each given a campaign's results and then asked and told like binopt.

Each function returns `ask()`, and `tell(value)` for the design that it last gave.
"""

import sqlite3
from contextlib import closing

import numpy as np
from speed.inputs import SEED

from binopt.space import Integer, Real

STUDY, DATABASE, JOURNAL = "study", "optuna.db", "optuna.log"
URL = f"sqlite:///{DATABASE}"
ANNEALING = {"num_reads": 16, "num_sweeps": 256}  # wherever dwave-samplers runs: binopt's default


def load_optuna():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def distributions(space):
    kinds = load_optuna().distributions

    def of(block):
        if isinstance(block, Integer):
            return kinds.IntDistribution(block.low, block.high)
        if isinstance(block, Real):
            return kinds.FloatDistribution(block.low, block.high)
        return kinds.CategoricalDistribution(range(block.n_levels))

    sites = [kind for block in space.blocks for kind in [of(block)] * block.n_sites]
    return dict(zip(space.site_names, sites, strict=True))


def optuna_trials(space, designs, values):
    create, sites = load_optuna().create_trial, distributions(space)
    return [
        create(params=dict(zip(sites, x, strict=True)), distributions=sites, value=y)
        for x, y in zip(space.flatten(designs), values, strict=True)
    ]


def optuna_study(campaign, sampler="RandomSampler", storage=None, **options):
    optuna = load_optuna()
    sampler = getattr(optuna.samplers, sampler)(seed=SEED, **options)
    study = optuna.create_study(storage=storage, study_name=STUDY, sampler=sampler)
    if storage == URL:
        _fill_database(campaign)
    else:
        study.add_trials(optuna_trials(campaign.space, campaign.designs, campaign.values))
    return study


def _fill_database(campaign):
    """Write the rows that `add_trials` would, which takes minutes over a large study."""
    to_json, space = load_optuna().distributions.distribution_to_json, campaign.space
    sites = {name: to_json(kind) for name, kind in distributions(space).items()}
    results = zip(space.flatten(campaign.designs), campaign.values, strict=True)
    with closing(sqlite3.connect(DATABASE)) as db, db:
        for number, (x, y) in enumerate(results):
            trial = db.execute(
                "INSERT INTO trials (number, study_id, state, datetime_start, datetime_complete) "
                "VALUES (?, 1, 'COMPLETE', datetime(), datetime())",
                [number],
            ).lastrowid
            db.execute(
                "INSERT INTO trial_values (trial_id, objective, value, value_type) "
                "VALUES (?, 0, ?, 'FINITE')",
                [trial, y],
            )
            db.executemany(
                "INSERT INTO trial_params (trial_id, param_name, distribution_json, param_value) "
                "VALUES (?, ?, ?, ?)",
                [(trial, *site, level) for site, level in zip(sites.items(), x, strict=True)],
            )


def optuna_sampler(campaign, sampler, **options):
    study, sites = optuna_study(campaign, sampler, **options), distributions(campaign.space)
    trials = []

    def ask():
        trials.append(study.ask(sites))
        return campaign.space.unflatten([list(trials[-1].params.values())])[0]

    return ask, lambda y: study.tell(trials.pop(), y)


def nevergrad_lengler(campaign):
    import nevergrad as ng

    choices = ng.p.TransitionChoice(2, repetitions=campaign.space.n_sites, ordered=False)
    choices.random_state.seed(SEED)
    optimizer, candidates = ng.optimizers.DiscreteLenglerOnePlusOne(choices), []
    for x, y in zip(campaign.designs, campaign.values, strict=True):
        optimizer.tell(choices.spawn_child(new_value=tuple(x.tolist())), y)

    def ask():
        candidates.append(optimizer.ask())
        return candidates[-1].value

    return ask, lambda y: optimizer.tell(candidates.pop(), y)


def skopt_forest(campaign):
    """Its extra trees. It fits and searches in `tell`, so that is put off until the next ask."""
    import skopt

    dimensions = [skopt.space.Categorical([0, 1])] * campaign.space.n_sites
    optimizer = skopt.Optimizer(dimensions, "ET", acq_optimizer="sampling", random_state=SEED)
    designs, values = campaign.space.flatten(campaign.designs), campaign.values.tolist()

    def ask():
        optimizer.tell(designs[len(optimizer.yi) :], values[len(optimizer.yi) :])
        designs.append(optimizer.ask())
        return designs[-1]

    return ask, values.append


def fm_script(campaign, rank=8, first_epochs=200, later_epochs=20):
    """A factorization machine that goes on training by Adam, and dwave-samplers on its QUBO."""
    import dimod
    import torch
    from dwave.samplers import SimulatedAnnealingSampler

    torch.manual_seed(SEED)
    n_bits = campaign.space.n_sites
    bias, linear = torch.zeros(1, requires_grad=True), torch.zeros(n_bits, requires_grad=True)
    factors = (0.01 * torch.randn(n_bits, rank)).requires_grad_()
    adam = torch.optim.Adam([bias, linear, factors], lr=0.01, fused=True)
    designs, values = campaign.designs, campaign.values.tolist()

    def ask():
        X, y = torch.tensor(np.array(designs), dtype=torch.float32), torch.tensor(values)
        y = (y - y.mean()) / y.std()
        for _ in range(later_epochs if adam.state else first_epochs):
            adam.zero_grad()
            pairs = (X @ factors).square().sum(1) - X @ factors.square().sum(1)
            (bias + X @ linear + pairs / 2 - y).square().mean().backward()
            adam.step()
        qubo = (torch.triu(factors @ factors.T, 1) + torch.diag(linear)).detach().double().numpy()
        model = dimod.BinaryQuadraticModel(qubo, dimod.BINARY)
        best = SimulatedAnnealingSampler().sample(model, **ANNEALING).first.sample
        designs.append(np.array([best[bit] for bit in range(n_bits)]))
        return designs[-1]

    return ask, values.append
