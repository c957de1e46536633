"""Cells of the store, beside Optuna's two kinds of file. Designs are random, to time no model."""

from functools import partial

from speed import peers
from speed.cells import BOTH, Job, Row
from speed.inputs import Campaign

from binopt import BinaryActiveOptimizer

FILE = "run.db"


def ask_and_tell(watch, step, ask, tell):
    for _ in watch:
        if step == "ask":
            with watch:
                asked = ask()
            tell(asked, 0.5)
        else:
            asked = ask()
            with watch:
                tell(asked, 0.5)


def ours(watch, size, step):
    optimizer = Campaign(size).optimizer(storage=FILE, n_initial_points=10**9)
    if step == "reopen":
        watch.repeat(lambda: BinaryActiveOptimizer(storage=FILE).get_result())
    else:
        optimizer.tell(optimizer.ask(), 0.5)  # sets up its parts
        ask_and_tell(watch, step, optimizer.ask, optimizer.tell)


def optunas(watch, size, step, kind):
    optuna, campaign = peers.load_optuna(), Campaign(size)

    def storage():
        backend = optuna.storages.journal.JournalFileBackend
        return (
            peers.URL
            if kind == "SQLite"
            else optuna.storages.JournalStorage(backend(peers.JOURNAL))
        )

    def reopen():
        opened = optuna.load_study(study_name=peers.STUDY, storage=storage())
        assert len(opened.get_trials(deepcopy=False)) == size.n

    study = peers.optuna_study(campaign, storage=storage())
    if step == "reopen":
        watch.repeat(reopen)
    else:
        study.tell(study.ask(), 0.5)  # reads the study once
        ask_and_tell(
            watch, step, partial(study.ask, peers.distributions(campaign.space)), study.tell
        )


STORE = [
    Row(
        label,
        Job(f"binopt store {step}", partial(ours, step=step), box=0.2),
        [
            Job(f"Optuna {kind}, store {step}", partial(optunas, step=step, kind=kind), box=0.2)
            for kind in ("SQLite", "journal")
        ],
        BOTH,
    )
    for step, label in (("ask", "`ask`"), ("tell", "`tell`"), ("reopen", "open and read all"))
]
