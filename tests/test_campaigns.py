"""Studies that change as the work does: discarded results, fixed entries, edited spaces."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from binopt import BinaryActiveOptimizer, SpaceExhausted, minimize
from binopt._study import Report, Study
from binopt.constraints import Count, Linear
from binopt.space import Categorical, Integer, Real

SPACE = {"solvent": Categorical(["a", "b", "c"]), "temp": Real(20, 100), "ph": Real(6, 8, step=0.1)}


def reaction(x):
    return (
        {"a": 0, "b": 3, "c": 1}.get(x["solvent"], 2)
        + ((x["temp"] - 90) / 30) ** 2
        + abs(x["ph"] - 7)
    )


@pytest.fixture(params=["memory", "file"])
def optimizer(request, tmp_path):
    storage = tmp_path / "run.db" if request.param == "file" else None
    optimizer = BinaryActiveOptimizer(SPACE, storage=storage, random_state=0)
    optimizer.tell(designs := optimizer.ask(14), list(map(reaction, designs)))
    return optimizer


def reopened(optimizer):
    return BinaryActiveOptimizer(storage=optimizer.storage) if optimizer.storage else optimizer


def test_a_discarded_result_is_neither_a_value_nor_a_failure(optimizer):
    before, x = optimizer.get_result(), optimizer.ask()
    optimizer.tell(x, -99)
    optimizer.discard(trial=14)
    result = reopened(optimizer).get_result()
    assert (result.fun, result.trials) == (before.fun, before.trials)
    assert optimizer.predict(x)[0] > -2
    with pytest.raises(ValueError, match="replace=True"):
        optimizer.tell(y=1, trial=14)
    optimizer.tell(y=-98, trial=14, replace=True)
    assert reopened(optimizer).get_result().fun == -98


def test_a_discarded_design_can_be_asked_for_again():
    optimizer = BinaryActiveOptimizer(1)
    optimizer.tell([[0], [1]], [1, None])
    optimizer.discard(trial=[1])
    assert optimizer.ask().tolist() == [1]


def test_fixed_entries_hold_for_one_ask_and_the_others_are_still_optimized(optimizer):
    designs = optimizer.ask(3, fixed={"temp": 33.3, "ph": 6.5})
    assert sorted(x.pop("solvent") for x in designs) == ["a", "b", "c"]
    assert designs == [{"temp": 33.3, "ph": 6.5}] * 3
    with pytest.raises(SpaceExhausted):
        optimizer.ask(fixed={"temp": 33.3, "ph": 6.5})
    x = optimizer.suggest(fixed={"solvent": "b"})
    assert x["solvent"] == "b"
    assert reaction(x) < 4.2  # the best is 3, and the mean 5.2
    assert reopened(optimizer).ask()["temp"] != 33.3
    with pytest.raises(ValueError, match="'temp' cannot be fixed at 500"):
        optimizer.ask(fixed={"temp": 500})


def test_an_edited_space_keeps_every_trial_and_those_outside_cannot_win(optimizer):
    optimizer.ask(2)
    before = repr((optimizer.Xi, optimizer.yi, optimizer.pending))
    other = reopened(optimizer)
    narrower = SPACE | {"solvent": Categorical(["e", "d", "c", "f", "b"]), "temp": Real(0, 70)}
    optimizer.set_params(space=narrower)
    inside = [reaction(x) for x in optimizer.Xi if x["solvent"] != "a" and x["temp"] <= 70]
    for each in (optimizer, reopened(optimizer), other):
        assert repr((each.Xi, each.yi, each.pending)) == before
        assert each.get_result().fun == min(inside)
        assert all(x["solvent"] != "a" and x["temp"] <= 70 for x in each.suggest(4))
    other.tell(list(other.pending.values()), [5, 6])
    optimizer.set_params(space=SPACE)
    assert (optimizer.get_result().fun, optimizer.pending) == (min(optimizer.yi), {})
    with pytest.raises(ValueError, match="start a new study"):
        optimizer.set_params(space={"temp": Real(0, 1)})


def test_stored_rules_stay_through_a_change_of_bounds_until_others_are_given(tmp_path):
    make = partial(BinaryActiveOptimizer, storage=tmp_path / "run.db")
    make(Integer(0, 3, shape=2), constraints=[Linear(1, high=2)]).tell([1, 1], 0)
    make().set_params(space=Integer(-1, 3, shape=2))
    assert len(make().suggest(99)) == 14
    make().set_params(constraints=[Count(3, low=2)])
    assert make().ask(9)[0].tolist() == [3, 3]


def test_a_table_may_hold_old_rows_outside_the_space_but_no_typing_errors(optimizer, caplog):
    table = pd.DataFrame({"solvent": ["z", "a"], "temp": [50, 150], "ph": [7, 7]})
    for wrong in ("A ", None):
        with pytest.raises(ValueError, match="column 'solvent'"):
            optimizer.tell(table.assign(solvent=["a", wrong]), [0, 0])
    with pytest.raises(ValueError, match="150"):
        optimizer.tell(table.iloc[1].to_dict(), 0)
    optimizer.tell(table, [-5, -6])
    result = reopened(optimizer).get_result()
    assert (result.x_iters[-2:], list(result.excluded)) == (table.to_dict("records"), [14, 15])
    assert result.fun > 0
    assert "Trial 15" in caplog.text
    assert all(x["solvent"] != "z" and x["temp"] <= 100 for x in optimizer.ask(3))


def test_a_reader_without_a_rules_function_names_the_same_winner(tmp_path):
    make = partial(BinaryActiveOptimizer, storage=tmp_path / "run.db")
    make(2, constraints=[lambda x: x[0] == 1]).tell([[0, 1], [1, 0]], [0, 5])
    study = Study.open(tmp_path / "run.db")
    assert (study.result().fun, list(study.result().excluded)) == (5, [0])
    make(constraints=[lambda x: x[1] == 1]).check()
    assert list(Study.open(tmp_path / "run.db").result().excluded) == [1]


def test_a_live_optimizer_follows_other_processes_and_keeps_its_functions(tmp_path):
    path = tmp_path / "run.db"
    functions = {"constraints": [lambda x: x[0] == 1], "objective": lambda out: -out["a"]}
    live = BinaryActiveOptimizer(4, storage=path, **functions)
    live.tell(live.ask(), {"a": 1})
    other = BinaryActiveOptimizer(storage=path, **functions)
    other.set_params(limits={"a": (None, 5)}, noisy=True)
    Study.open(path).record([Report({"a": 2}, row=np.array([1.0, 1, 1, 1]))])
    live.tell(x := live.ask(), {"a": 9})
    assert (x[0], live.yi, live.study_.is_noisy) == (1, [-1, -2, -9], True)
    assert live.get_result().feasible.tolist() == [True, True, False]


def test_an_edit_does_not_undo_that_of_another_process(tmp_path):
    make = partial(BinaryActiveOptimizer, 2, storage=tmp_path / "run.db")
    (stale := make(direction="minimize")).tell([0, 1], 1)
    make().set_params(direction="maximize")
    with pytest.raises(ValueError, match="another direction"):
        stale.set_params(limits={"y": (0, 2)})


def test_under_noise_the_leaders_are_repeated_once_little_else_is_worth_a_trial():
    true = np.array([0.0, 0.3, 0.6, 3, 3, 3, 4, 4])
    counts = []
    for seed in range(3):
        noise = np.random.default_rng(seed).normal
        options = {"n_calls": 24, "noisy": True, "random_state": seed}
        result = minimize(lambda x: noise(true[x], 0.5), Categorical(range(8)), **options)  # noqa: B023
        counts.append(np.bincount(result.x_iters))
    assert np.sum(counts, axis=0)[:3].sum() > 2 * np.sum(counts, axis=0)[3:].sum()


MIGRATE_AND_DIE = """
import os, sys
from binopt._study import Report, Study, _file

def append(self, start, entries, append=_file.Transaction.append):
    self._connection.execute("PRAGMA cache_size = 1")  # so that changed pages reach the file
    append(self, start, entries)
    if bool(start) == (sys.argv[2] == "after"):
        os._exit(9)

_file.Transaction.append = append
Study.open(sys.argv[1]).record([Report(1.0, 1)])
"""


@pytest.mark.parametrize("moment", ["during", "after"])
def test_format_1_is_migrated_by_the_first_write_and_survives_a_kill(tmp_path, moment):
    def version():
        with closing(sqlite3.connect(path)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    def state():
        optimizer = BinaryActiveOptimizer(storage=path)
        return repr((optimizer.get_result().to_dataframe(details=True).to_csv(), optimizer.pending))

    original = Path(__file__).parent / "format-1.db"
    path = Path(shutil.copy(original, tmp_path))
    before = state()
    assert path.read_bytes() == original.read_bytes()
    assert subprocess.run([sys.executable, "-c", MIGRATE_AND_DIE, path, moment]).returncode == 9
    assert (state(), version()) == (before, 1)
    optimizer = BinaryActiveOptimizer(storage=path, n_initial_points=99)
    optimizer.cancel(optimizer.ask())
    assert (state(), version()) == (before, 2)
    assert optimizer.get_result().outputs == [{"y": 2.5}, {"y": 0.25}, {}]
