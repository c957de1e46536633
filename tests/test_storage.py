"""Stored studies: what survives, what is refused, and what several users of one file see."""

import json
import linecache
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import binopt
from binopt import SpaceExhausted
from binopt._study._file import sqlite_uri
from binopt.constraints import Count, Linear
from binopt.solvers import LocalSearchSolver
from binopt.space import Binary, Categorical, Integer, Real, Space
from binopt.surrogates import FactorizationMachineRegressor, SurrogateMixin

ROOT = Path(__file__).parent.parent
UNMODELLED = {"surrogate": LinearRegression(), "n_initial_points": 999}
Optimizer = partial(binopt.BinaryActiveOptimizer, **UNMODELLED)
minimize = partial(binopt.minimize, **UNMODELLED)


@pytest.fixture
def path(tmp_path):
    return tmp_path / ("run 1%20#é.db" if sys.platform == "win32" else "run 1?%20#é.db")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def state(optimizer):
    return repr((optimizer.Xi, optimizer.yi, optimizer.pending))


def stop_at(n_calls, calls):
    """Return an objective that notes its designs, and is interrupted in call number `n_calls`."""

    def func(x):
        calls.append(x.tolist())
        if len(calls) == n_calls:
            raise KeyboardInterrupt
        return x.sum()

    return func


def test_all_of_a_trial_comes_back(path):
    space = {
        "layers": Categorical([1, "1", 1.5, None], shape=3),
        "n": Integer(1, 9),
        "t": Real(0, 3),
    }
    start, first = time.time(), Optimizer(space, storage=path)
    designs = first.ask(4)
    first.tell(designs[2], -0.0, info={"job": [7, "é\ud800"]})
    first.tell(y=[None, 5e-324], trial=[0, 1])
    first.tell(y=1e308, trial=0, replace=True)
    again = Optimizer(storage=path)
    assert repr(again.Xi) == repr([designs[2], designs[0], designs[1]])
    assert repr(again.pending) == repr({3: designs[3]})
    result = again.get_result()
    assert result.func_vals.tolist() == [0, 1e308, 5e-324]
    assert result.infos == [{"job": [7, "é\ud800"]}, None, None]
    assert (
        start <= min(result.asked_at) <= max(result.asked_at) <= min(result.told_at) <= time.time()
    )
    assert list(path.parent.iterdir()) == [path]
    assert sql(path, "PRAGMA journal_mode") == [("delete",)]


STEPS = st.tuples(
    st.sampled_from(["ask", "tell", "cancel", "replace", "reopen"]), st.integers(0, 5)
)


@settings(max_examples=15)
@given(st.lists(st.tuples(STEPS, st.booleans()), min_size=5, max_size=20))
def test_two_users_of_a_file_act_as_one_optimizer_in_memory(tmp_path_factory, steps):
    memory = Optimizer(3, random_state=0)
    stored = [clone(memory).set_params(storage=tmp_path_factory.mktemp("two") / "run.db")]
    stored.append(clone(stored[0]))
    for (action, n), who in steps:
        if action == "reopen":
            stored[who] = pickle.loads(pickle.dumps(stored[who])) if n % 2 else clone(stored[who])
        for optimizer in (memory, stored[who]):
            with suppress(ValueError, SpaceExhausted):
                if action == "ask":
                    optimizer.ask(n)
                elif action == "cancel":
                    optimizer.cancel(trial=n)
                elif action != "reopen":
                    optimizer.tell(y=n or None, trial=n, replace=action == "replace")
        assert state(memory) == state(stored[0]) == state(stored[1])


def test_the_names_of_a_tables_columns_are_kept(path):
    table = pd.DataFrame({"a": [1], "b": [0]})
    (other := Optimizer(2, storage=path)).suggest()  # has the file open before there are names
    Optimizer(storage=path).tell(table, [1])
    other.tell(table[["b", "a"]], [2])
    minimize(sum, None, n_calls=1, x0=pd.DataFrame({"b": [1], "a": [0]}), storage=path)
    assert np.array(other.Xi).tolist() == [[1, 0], [1, 0], [0, 1]]
    overwrite(b'["a", "b"]', b'["b", "a"]')(path)
    with pytest.raises(ValueError, match="damaged: its columns"):
        Optimizer(storage=path).get_result()


def test_the_first_format_is_still_read_and_resumed(path):
    shutil.copy(ROOT / "tests/format-1.db", path)
    optimizer = Optimizer(storage=path, direction="maximize")
    space = {
        "mask": Binary((2, 2)),
        "metal": Categorical(["Ag", "Au", None]),
        "turns": Integer(1, 9),
        "gap": Real(0.5, 2.5),
    }
    rules = [Count(1, low=1, key="mask"), Linear([1], high=8, key="turns")]
    assert optimizer.space_.describe() == Space(space, constraints=rules).describe()
    result = optimizer.get_result()
    assert result.x.pop("mask").tolist() == [[1, 0], [1, 1]]
    assert result.x == {"metal": "Au", "turns": 7, "gap": 1.0}
    np.testing.assert_array_equal(result.func_vals, [2.5, 0.25, np.nan])
    assert (result.trials, result.infos[0]) == ([0, 3, 4], {"job": 17})
    assert result.errors == [None, None, "OSError('no licence')"]
    assert list(optimizer.pending) == [1, 5]  # asked for by hand, and by a run that is dead
    result = minimize(lambda x: 1, None, n_calls=3, storage=path, direction="maximize")
    assert (result.trials, list(optimizer.pending)) == ([0, 3, 4, 5], [1])


def overwrite(old, new):
    def spoil(path):
        data = path.read_bytes()
        assert old in data
        path.write_bytes(data.replace(old, new))

    return spoil


def foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE log (entry)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("trial,y\n" * 99), "not a binopt study"),
        (lambda path: path.write_text("\n"), "not a binopt study"),
        (foreign, "not a binopt study"),
        (lambda path: sql(path, "PRAGMA user_version = 3"), "format 3, from a newer binopt"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
        (lambda path: sql(path, "DELETE FROM log WHERE entry = 5"), "damaged: entry 5"),
        (lambda path: sql(path, "DROP TABLE notes"), "damaged"),
        (overwrite(np.array(0.123, ">f8").tobytes(), np.array(0.124, ">f8").tobytes()), "damaged"),
        (overwrite(b"complete", b"compl\xffte"), "damaged"),
        (overwrite(b'"minimize"', b'"maximize"'), "damaged: its direction"),
    ],
)
def test_a_file_that_is_no_sound_study_is_refused_and_untouched(path, spoil, message):
    optimizer = Optimizer(8, storage=path)
    optimizer.tell(optimizer.ask(100), [0.123] * 100)
    spoil(path)
    before = path.read_bytes()
    for space in (8, None):
        with pytest.raises(ValueError, match=message):
            minimize(pytest.fail, space, storage=path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def is_even(x):
    return x.sum() % 2 == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": 5}, r"another space.*4.*5"),
        ({"space": Categorical([1, 0], shape=4)}, "another space.*binary.*categorical"),
        ({"direction": "maximize"}, "another direction.*maximize.*set_params"),
        ({"constraints": [Count(1, high=3)]}, "is_even"),
        ({"constraints": [Count(1, high=2), is_even]}, r"high.*3.*2"),
        ({"space": None, "constraints": ()}, "is_even"),
    ],
)
def test_resuming_with_other_rules_is_refused_by_name(path, change, message):
    options = {"space": 4, "constraints": [Count(1, high=3), is_even], "storage": path}
    minimize(sum, n_calls=2, **options)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        minimize(pytest.fail, **options | change)
    assert path.read_bytes() == before
    assert minimize(sum, **options).nfev == 7


def mirrored(x):
    return min(x.tolist(), x.tolist()[::-1])


def test_a_resumed_study_knows_the_equivalents_of_its_designs(path):
    for n_calls in (3, 99):
        result = minimize(sum, Space(4, canonical=mirrored), n_calls=n_calls, storage=path)
    assert len({tuple(mirrored(x)) for x in result.x_iters}) == result.nfev == (16 + 4) // 2
    with pytest.raises(ValueError, match="mirrored"):
        Optimizer(storage=path).ask()


def test_a_study_in_memory_keeps_its_trials_under_new_constraints():
    optimizer = Optimizer(3).fit([[0, 0, 0], [1, 1, 0]], [0, 2])
    optimizer.set_params(constraints=[Count(1, low=2)])
    assert (optimizer.get_result().fun, len(optimizer.ask(8))) == (2, 3)
    with pytest.raises(SpaceExhausted, match="All allowed designs"):
        optimizer.ask()
    with pytest.raises(ValueError, match="meets the constraints"):
        optimizer.set_params(constraints=[Count(1, low=3)]).get_result()


def test_lambdas_work_with_a_store_and_workers_and_only_text_is_stored(path):
    offset = 3
    for n_calls in (2, 4):
        options = {"constraints": [lambda x: x[0] == 1], "storage": path, "n_jobs": n_calls // 2}
        result = minimize(lambda x: x[0] + offset, 6, n_calls=n_calls, **options)
    assert result.func_vals.tolist() == [4] * 4
    cells = [
        cell for t in ("log", "notes") for row in sql(path, f"SELECT * FROM {t}") for cell in row
    ]
    assert bytes not in map(type, cells)


@pytest.mark.parametrize("surrogate", ["fm", FactorizationMachineRegressor(rank=3)])
def test_a_reopened_study_keeps_every_parameter_that_is_not_passed(path, surrogate):
    settings = {"direction": "maximize", "noisy": True, "constraints": [Count(1, high=3)]}
    first = binopt.BinaryActiveOptimizer(8, surrogate=surrogate, storage=path, **settings)
    designs = first.ask(12)
    first.tell(designs, np.dot(designs, np.arange(8)) + np.arange(12) % 3)
    for space in (8, None):
        again = clone(binopt.BinaryActiveOptimizer(space, storage=path))
        assert again.surrogate_.get_params() == first.surrogate_.get_params()
        assert again.get_result().fun == first.get_result().fun
        assert again.get_result().is_estimate
        np.testing.assert_array_equal(again.suggest(), first.suggest())
    binopt.BinaryActiveOptimizer(storage=path, noisy=False).ask()
    assert binopt.BinaryActiveOptimizer(storage=path).get_result().fun == max(first.yi)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_a_table_that_each_run_of_a_script_tells_is_recorded_once(path, form, caplog):
    X, y = np.eye(6)[[0, 1, 2, 2, 3, 4, 2]], [5, 6, 7, 7, None, 8, 7]
    for n_rows in (5, 5, 7):
        Optimizer(6, storage=path).tell(form(X[:n_rows]), y[:n_rows])
    optimizer = Optimizer(storage=path)
    np.testing.assert_array_equal(optimizer.yi, np.array(y, dtype=float))
    assert "already has 5 of these 7" in caplog.text
    optimizer.tell(X[0], 5)
    optimizer.tell(X[[1, 1]], [6, 6])
    assert optimizer.yi[7:] == [5, 6, 6]


def test_a_corrected_table_is_named_and_can_replace_the_first(path):
    X, y = np.eye(6), np.array([0.1, 0.2, 850, 0.4, 0.5, 0.6])
    Optimizer(6, storage=path).tell(X[:5], y[:5])
    y[2] = 85
    with pytest.raises(ValueError, match=r"row 2 differs from trial 2.*replace=True"):
        Optimizer(storage=path).tell(X, y)
    with pytest.raises(ValueError, match="row 2 differs"):
        minimize(pytest.fail, 6, x0=X, y0=y, storage=path)
    Optimizer(storage=path).tell(X, y, replace=True)
    Optimizer(storage=path).tell(X, y.astype(np.float32))
    assert Optimizer(storage=path).yi == y.tolist()


def test_every_reader_names_one_winner_under_noise_though_the_model_has_no_cache(path):
    class Drifting(LinearRegression):
        n_fits = 0

        def fit(self, X, y):
            self.n_fits += 1
            return super().fit(X, y + X[:, self.n_fits % 8])

    options = {"surrogate": Drifting(), "solver": LOCAL, "storage": path}
    result = binopt.minimize(sum, 8, n_calls=14, noisy=True, **options)
    again = binopt.BinaryActiveOptimizer(**options).get_result()
    np.testing.assert_array_equal(result.scores, again.scores)


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\runs\a#.db"), "file:///C:/runs/a%23.db"),
    ],
)
def test_the_uri_of_a_windows_path_has_no_host(file, uri):
    assert sqlite_uri(file) == uri


def test_mistakes_about_the_file_are_named_and_make_none(path):
    with pytest.raises(FileNotFoundError, match="no study"):
        Optimizer(storage=path).ask()
    with pytest.raises(FileNotFoundError, match="no folder"):
        Optimizer(4, storage=path / "run.db").ask()
    with pytest.raises(ValueError, match="plain path"):
        Optimizer(4, storage="sqlite:///run.db").ask()
    with pytest.raises(ValueError, match="quantum"):
        minimize(sum, 4, storage=path, solver="quantum")
    with pytest.raises(ValueError, match="quantum"):
        Optimizer(2, storage=path, solver="quantum").tell([0, 1], 1)
    with pytest.raises(ValueError, match=r"tell\(X, y\)"):
        Optimizer(2, storage=path).fit(np.eye(2), [1, 2])
    in_memory = Optimizer(2).fit(np.eye(2), [1, 2])
    with pytest.raises(ValueError, match="in memory"):
        in_memory.set_params(storage=path)
    assert (in_memory.yi, path.exists()) == ([1, 2], False)


def test_a_file_that_is_swapped_while_in_use_is_not_written_to(path):
    optimizer = Optimizer(4, storage=path)
    x = optimizer.ask()
    backup = path.read_bytes()
    optimizer.ask()
    path.write_bytes(backup)
    with pytest.raises(ValueError, match="lost entries"):
        optimizer.tell(x, 1)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        optimizer.tell(x, 1)
    Optimizer(4, storage=path).ask(3)
    with pytest.raises(ValueError, match="another study"):
        optimizer.tell(x, 1)


class Remembering(SurrogateMixin, LinearRegression):
    """Like a warm start, depends on its earlier fits."""

    n_fits = 0

    def fit(self, X, y):
        self.n_fits += 1
        return super().fit(X, y + 3 * X[:, self.n_fits % X.shape[1]])

    def cache(self):
        return {"n_fits": self.n_fits}

    def restore(self, cache):
        self.n_fits = cache["n_fits"]


LOCAL = LocalSearchSolver(n_iterations=5)
RESUMABLE = {"default": {}, "with a cache": {"surrogate": Remembering(), "solver": LOCAL}}


@pytest.mark.parametrize("method", RESUMABLE.values(), ids=RESUMABLE)
def test_a_study_that_is_stopped_and_resumed_proposes_the_same_designs(path, method):
    unbroken, calls = [], []
    binopt.minimize(stop_at(0, unbroken), 16, n_calls=24, random_state=5, **method)
    run = partial(binopt.minimize, space=16, storage=path, random_state=5, **method)
    run(stop_at(0, calls), n_calls=4)  # among the random designs
    with pytest.raises(KeyboardInterrupt):
        run(stop_at(15, calls), n_calls=24)
    run(stop_at(0, calls), n_calls=19)
    result = run(stop_at(0, calls), n_calls=24, random_state=None)
    assert calls == unbroken[:15] + unbroken[14:]
    assert (result.n_calls, np.array(result.x_iters).tolist()) == (24, unbroken)


def test_a_study_without_a_seed_keeps_the_one_it_drew(path, tmp_path):
    optimizer = Optimizer(64, storage=path)
    optimizer.ask()
    np.testing.assert_array_equal(Optimizer(storage=path).suggest(), x := optimizer.ask())
    assert (Optimizer(64, storage=tmp_path / "other.db").ask(2) != x).any(axis=1).all()


@pytest.mark.parametrize("spoil", ["DELETE FROM notes", "UPDATE notes SET value = '{'"])
def test_the_cache_is_disposable(path, spoil):
    run = partial(binopt.minimize, sum, 8, storage=path, **RESUMABLE["with a cache"])
    run(n_calls=12)
    sql(path, f"{spoil} WHERE name = 'cache'")
    assert run(n_calls=13).nfev == 13


@pytest.mark.parametrize(("y0", "nfev"), [(None, 5), ([1, 1, None], 8)])
def test_first_designs_are_not_added_twice(path, y0, nfev):
    x0, calls = [[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]], []
    run = partial(minimize, stop_at(2, calls), 4, n_calls=5, x0=x0, y0=y0, storage=path)
    with pytest.raises(KeyboardInterrupt):
        run()
    Optimizer(storage=path).tell(y=9, trial=0, replace=True)
    for result in (run(), run()):
        assert (len(calls), result.nfev) == (6, nfev)
        assert np.array(result.x_iters[:3]).tolist() == x0


def test_a_run_takes_no_trial_of_a_live_run_or_a_manual_ask(path):
    manual, inner = Optimizer(3, storage=path).ask().tolist(), []

    def func(x):
        assert "pending elsewhere" in minimize(stop_at(0, inner), 3, storage=path).message
        return x.sum()

    (outer,) = minimize(func, 3, storage=path).x_iters[-1:]
    assert sorted([manual, outer.tolist(), *inner]) == list(map(list, np.ndindex(2, 2, 2)))
    assert list(Optimizer(storage=path).pending) == [0]


def test_runs_side_by_side_share_the_calls(path):
    calls = []
    with ThreadPoolExecutor(4) as threads:
        run = partial(minimize, stop_at(0, calls), 10, n_calls=40, storage=path, random_state=0)
        for future in [threads.submit(run) for _ in range(4)]:
            future.result()
    assert len(calls) == len(np.unique(calls, axis=0)) == 40


def test_a_slow_fit_locks_nobody_out_and_its_design_is_not_handed_out_twice(path):
    theirs = []

    class Overtaken(LinearRegression):
        def fit(self, X, y):
            theirs.extend(rival.ask(2))
            return super().fit(X, y)

    rival = Optimizer(12, storage=path, solver=LOCAL, n_initial_points=0, random_state=0)
    rival.tell(np.eye(12), range(12))
    ours = clone(rival).set_params(surrogate=Overtaken()).ask(2)
    assert len(np.unique([*ours, *theirs], axis=0)) == len(rival.pending) == 4


def test_a_value_told_by_hand_during_an_evaluation_is_kept_with_the_runs(path):
    result = minimize(lambda x: Optimizer(storage=path).tell(x, 1) or 2, 4, n_calls=1, storage=path)
    assert result.func_vals.tolist() == [1, 2]


@contextmanager
def files_limited_to(n_bytes):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [0, 5000, 20_000], ids=["none", "half a journal", "a journal"])
def test_a_tell_that_finds_no_room_changes_nothing_and_can_be_repeated(path, room):
    optimizer = Optimizer(8, storage=path)
    optimizer.tell(optimizer.ask(), 1)
    x, before = optimizer.ask(), state(optimizer)
    with files_limited_to(room), pytest.raises(OSError, match="run 1"):
        optimizer.tell(x, 2, info="long" * 9999)
    assert state(optimizer) == state(Optimizer(storage=path)) == before
    optimizer.tell(x, 2)
    assert Optimizer(storage=path).yi == [1, 2]


def test_a_full_disk_is_named(path, monkeypatch):
    def connect(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 9")  # SQLite then fails as on ENOSPC
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    optimizer = Optimizer(16, storage=path)
    with pytest.raises(OSError, match="the disk is full"):
        optimizer.ask(2000)
    assert optimizer.pending == {}


def test_a_full_disk_ends_a_run_with_the_value_that_it_could_not_keep(path):
    resource = pytest.importorskip("resource")
    limits, calls = resource.getrlimit(resource.RLIMIT_FSIZE), []

    def func(x):
        calls.append(x.tolist())
        if len(calls) == 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        return len(calls) / 8

    with files_limited_to(limits[0]), pytest.raises(OSError, match=r"Trial 2 gave 0\.375"):
        minimize(func, 8, storage=path)
    assert minimize(func, 8, n_calls=3, storage=path).func_vals.tolist() == [1 / 8, 2 / 8, 4 / 8]
    assert calls[3] == calls[2]


def interrupt(action, n_lines):
    """Raise KeyboardInterrupt at that line of the history's and the store's; tell if it came."""

    def trace(frame, event, _):
        nonlocal n_lines
        if not frame.f_globals["__name__"].startswith("binopt._study"):
            return None
        # Python takes no signal between the end of a `with` block and its exit.
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        n_lines -= event == "line" and not line.lstrip().startswith("with ")
        if n_lines == 0:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("action", ["ask", "tell"])
def test_ctrl_c_at_any_line_leaves_all_of_a_change_or_none(path, is_stored, action):
    def act(optimizer):
        optimizer.ask(2) if action == "ask" else optimizer.tell(y=[1, 2], trial=[0, 1])
        return optimizer.pending

    def fresh():
        path.write_bytes(saved_file)
        return pickle.loads(saved)

    start = Optimizer(2, storage=path if is_stored else None, random_state=0)
    start.ask(2)
    saved, saved_file = pickle.dumps(start), path.read_bytes() if is_stored else b""
    before = state(start)
    act(start)
    after, seen, n_lines = state(start), set(), 1
    while interrupt(partial(act, optimizer := fresh()), n_lines):
        seen.add(now := state(optimizer))
        assert not is_stored or now == state(Optimizer(storage=path))
        if now == before:
            act(optimizer)
        assert state(optimizer) == after
        n_lines += 3 if is_stored else 1
    assert seen == {before, after}


@pytest.mark.skipif(sys.platform == "win32", reason="needs os.fork")
def test_eight_processes_and_kill_9_lose_nothing_and_share_no_design():
    command = [sys.executable, "-m", "benchmarks.crashes", "--rounds", "12"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stderr == ""
    report = json.loads(done.stdout)
    assert set(report["faults"].values()) == {0}
    assert report["acknowledged_results"] > 0
