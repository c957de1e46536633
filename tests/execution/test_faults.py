"""A fault at any point of a run is never held against a design, unless that design caused it.

The objective is the sum of the bits, so every stored value can be checked.
"""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LinearRegression

import binopt
from binopt._execution._returns import meaning_of_none
from binopt._study import Study
from binopt._study._file import StudyFile

minimize = partial(
    binopt.minimize, space=12, surrogate=LinearRegression(), n_initial_points=999, random_state=0
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


class Simulator:
    """Sums the bits, but gives what `fault` does in the calls whose numbers are in `when`."""

    def __init__(self, fault=None, when=()):
        self.fault, self.when, self.calls, self.lock = fault, when, [], threading.Lock()

    def __call__(self, x):
        with self.lock:
            self.calls.append(x.tolist())
            is_faulty = len(self.calls) - 1 in self.when
        return self.fault() if is_faulty else x.sum()


def raising(error):
    def fault(*_):
        raise error

    return fault


def states(path):
    return [trial.state for trial in Study.open(path).trials]


def assert_a_rerun_finishes_unharmed(path, n_calls):
    assert "failed" not in states(path)
    n_left = n_calls - states(path).count("complete")
    result = minimize(simulator := Simulator(), n_calls=n_calls, storage=path)
    assert (len(simulator.calls), result.nfev, result.success) == (n_left, n_calls, True)
    np.testing.assert_array_equal(result.func_vals, np.sum(result.x_iters, axis=1))


OUTAGES = {
    "raises": raising(ConnectionError("no licence")),
    "exit status": raising(subprocess.CalledProcessError(1, "simulate")),
    "exits": partial(sys.exit, 0),
    "swallows the error": lambda: None,
}


@pytest.mark.parametrize("fault", OUTAGES.values(), ids=OUTAGES)
@pytest.mark.parametrize(("start", "n_jobs"), [(0, 1), (1, 1), (20, 1), (20, 4)])
def test_an_outage_soon_ends_the_run_and_a_rerun_goes_on(path, fault, start, n_jobs):
    simulator = Simulator(fault, range(start, 999))
    with ThreadPoolExecutor(n_jobs) as threads, pytest.raises(Exception, match="calls") as caught:
        minimize(simulator, n_calls=150, storage=path, n_jobs=n_jobs, executor=threads)
    assert len(simulator.calls) - start <= 13 + 2 * (n_jobs - 1)
    assert caught.value.result.nfev == caught.value.result.n_calls == start
    assert_a_rerun_finishes_unharmed(path, start + 12)


def test_an_outage_in_the_last_calls_is_no_success():
    with pytest.raises(ConnectionError, match="had worked before"):
        minimize(Simulator(OUTAGES["raises"], range(20, 999)), n_calls=23)


def test_an_outage_that_makes_calls_hang_ends_the_run(path, tmp_path):
    def func(x):
        return time.sleep(99) if (tmp_path / "down").exists() else x.sum()

    minimize(sum, n_calls=20, storage=path)
    (tmp_path / "down").touch()
    with pytest.raises(RuntimeError, match="Timed out"):
        minimize(func, n_calls=23, n_jobs=3, timeout=0.1, storage=path)
    assert states(path) == ["complete"] * 20 + ["pending"] * 3


@pytest.mark.parametrize("length", range(3, 8))
def test_an_outage_that_ends_by_itself_leaves_no_trace(length):
    result = minimize(Simulator(OUTAGES["raises"], range(20, 20 + length)), n_calls=40)
    assert result.nfev == 40
    np.testing.assert_array_equal(result.func_vals, np.sum(result.x_iters, axis=1))


@pytest.mark.parametrize("n_failing", [1, 2, 3])
@pytest.mark.parametrize("n_jobs", [1, 8])
def test_designs_that_do_fail_are_failures_and_cost_few_checks(n_failing, n_jobs):
    def fails(x):
        return 2 * x[0] + x[1] < n_failing  # a quarter, a half or three quarters of the designs

    n_checks = 0
    for seed in range(5):
        calls = []
        with ThreadPoolExecutor(n_jobs) as threads:
            result = minimize(
                lambda x, calls=calls: calls.append(x) or 1 / int(not fails(x)),
                n_calls=100,
                x0=[1] * 12,
                random_state=seed,
                n_jobs=n_jobs,
                executor=threads,
            )
        assert np.isnan(result.func_vals).tolist() == list(map(fails, result.x_iters))
        assert result.nfev == 100
        n_checks += len(calls) - 100
    assert n_checks <= 5 * n_failing


def forgetful(x):
    x.sum()


class Forgetful:
    def __call__(self, x):
        if x[0]:
            return None
        x.sum()


def chooses(x):
    if x[0]:
        return x.sum()
    return None


def test_the_code_shows_what_a_none_means():
    meanings = {
        "mistake": [forgetful, partial(forgetful), Forgetful(), Forgetful().__call__],
        "failure": [chooses, lambda x: None if x else 1 + x, lambda x: x + 1 if x else None],
        "unknown": [sum, np.sum, lambda x: forgetful(x), lambda x: x is None, lambda x: 0],
    }
    for meaning, functions in meanings.items():
        assert list(map(meaning_of_none, functions)) == [meaning] * len(functions)


def test_a_forgotten_return_costs_one_call_and_a_deliberate_none_stops_nothing(path):
    calls = []

    def func(x):
        calls.append(x.sum())

    with pytest.raises(TypeError, match="`return` missing"):
        minimize(func, storage=path)
    assert (len(calls), states(path)) == (1, ["pending"])
    result = minimize(lambda x: calls.append(0) or (1 if len(calls) > 16 else None), n_calls=20)
    assert (len(calls), np.isnan(result.func_vals).sum()) == (21, 15)


SINGLE_FAULTS = {
    "Ctrl-C": KeyboardInterrupt(),
    "a full disk": OSError(errno.ENOSPC, "No space left on device"),
    "a terminated simulator": subprocess.CalledProcessError(-15, "simulate"),
    "an interrupted script": subprocess.CalledProcessError(130, "simulate.sh"),
}


@pytest.mark.parametrize("error", SINGLE_FAULTS.values(), ids=SINGLE_FAULTS)
@pytest.mark.parametrize("call", [0, 3])
def test_a_call_that_is_cut_short_is_made_again(path, error, call):
    with suppress(KeyboardInterrupt):
        minimize(Simulator(raising(error), [call]), n_calls=4, storage=path)
    assert_a_rerun_finishes_unharmed(path, 4)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("write", range(1, 8))
def test_a_fault_at_each_write_to_the_store_fails_no_design(path, monkeypatch, error, write):
    writes, original = iter(range(1, 99)), StudyFile.write
    with monkeypatch.context() as patch:
        faulty = {write: raising(type(error)(*error.args))}
        patch.setattr(StudyFile, "write", lambda *all: faulty.get(next(writes), original)(*all))
        with pytest.raises(type(error)):
            minimize(sum, n_calls=3, storage=path)
    assert_a_rerun_finishes_unharmed(path, 3)


class FaultyExecutor(ThreadPoolExecutor):
    def __init__(self, fault, start):
        super().__init__(2)
        self.fault, self.n_left = fault, start

    def submit(self, *arguments):
        self.n_left -= 1
        if self.n_left >= 0:
            return super().submit(*arguments)
        self.fault(future := Future())
        return future


EXECUTOR_FAULTS = {
    "refuses": raising(RuntimeError("cannot schedule new futures after shutdown")),
    "cancels": Future.cancel,
    "loses the connection": lambda future: future.set_exception(ConnectionError("lost")),
}


@pytest.mark.parametrize("fault", EXECUTOR_FAULTS.values(), ids=EXECUTOR_FAULTS)
@pytest.mark.parametrize("start", [0, 3])
def test_a_failing_executor_ends_the_run_and_fails_no_design(path, fault, start):
    with FaultyExecutor(fault, start) as executor, pytest.raises((RuntimeError, OSError)):
        minimize(sum, n_calls=6, n_jobs=2, executor=executor, storage=path)
    assert states(path)[: start + 1] == ["complete"] * start + ["pending"]
    assert "failed" not in states(path)


@pytest.mark.parametrize("ending", ["scheduler", "client"])
def test_the_end_of_dask_ends_the_run_with_its_designs_pending(path, tmp_path, ending):
    def func(x):
        (tmp_path / "started").touch()
        while not (tmp_path / "released").exists():
            time.sleep(0.01)
        return 0

    def end():
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        client.close() if ending == "client" else cluster.sync(cluster.scheduler.close)

    options = {"processes": False, "n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**options, protocol="tcp") as cluster, Client(cluster) as client:
        (thread := threading.Thread(target=end)).start()
        try:
            with pytest.raises(BrokenExecutor):
                minimize(func, n_jobs=2, executor=client, storage=path)
        finally:
            (tmp_path / "released").touch()
            thread.join()
    assert set(states(path)) == {"pending"}


def in_new_process(job):
    """Run `job` in a new Python with its own process group, and return the exit status."""
    code = (
        "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "pickle.load(sys.stdin.buffer)()"
    )
    options = {"input": cloudpickle.dumps(job), "capture_output": True, "start_new_session": True}
    return subprocess.run([sys.executable, "-c", code], **options).returncode


@posix_only
def test_ctrl_c_inside_os_system_ends_the_run_and_its_stale_value_is_dropped(path):
    def func(x):
        os.system("kill -INT 0")  # to the whole process group, as a terminal does
        return 99

    assert in_new_process(partial(minimize, func, n_calls=3, storage=path)) == -signal.SIGINT
    assert states(path) == ["pending"]


@posix_only
def test_errors_just_before_sigterm_are_taken_back(path):
    steps = [1, 0, 1, 0]  # two designs fail by themselves

    def func(x):
        if not steps:
            os.kill(os.getpid(), signal.SIGTERM)
        return 1 / steps.pop(0)

    assert in_new_process(partial(minimize, func, storage=path)) == -signal.SIGTERM
    assert states(path) == ["complete", "failed", "complete", "pending", "pending"]


def test_sys_exit_is_one_failure_unless_a_signal_handler_calls_it(path):
    result = minimize(Simulator(partial(sys.exit, 0), [1]), n_calls=3)
    assert result.errors == [None, "func called sys.exit(0).", None]
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        with pytest.raises(SystemExit):
            minimize(lambda x: signal.raise_signal(signal.SIGTERM), storage=path)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert states(path) == ["pending"]


def test_a_design_that_crashes_python_is_one_failure_in_the_next_run(path):
    job = partial(minimize, lambda x: os._exit(0) if x.all() else x.sum(), space=2, storage=path)
    in_new_process(job)
    assert states(path)[-1] == "pending"
    in_new_process(job)
    failed = [trial.row.tolist() for trial in Study.open(path).trials if trial.state != "complete"]
    assert (failed, sorted(states(path))) == ([[1, 1]], ["complete"] * 3 + ["failed"])
    assert list(path.parent.iterdir()) == [path]


def test_a_run_keeps_its_trial_when_the_objective_copies_the_study(path, tmp_path_factory):
    def func(x):
        shutil.copytree(path.parent, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
        return in_new_process(check)

    def check():
        study = Study.open(path)
        sys.exit(0 if study.is_running(study.pending[0].run) else 1)

    assert minimize(func, n_calls=1, storage=path).fun == 0


def test_two_runs_that_retry_failures_evaluate_each_once(path):
    failed = minimize(lambda x: np.nan, n_calls=4, storage=path).x_iters
    retry, calls = partial(minimize, n_calls=4, storage=path, retry_failed=True), []

    def func(x):
        calls.append(x.tolist())
        retry(lambda x: calls.append(x.tolist()) or 0)
        return np.nan if len(calls) == 1 else x.sum()

    result = retry(func)
    assert calls == np.array(failed).tolist()
    assert (result.n_calls, states(path)) == (4, ["failed"] + ["complete"] * 3)


def test_a_pending_design_that_breaks_a_new_constraint_is_withdrawn(path):
    run = partial(minimize, n_calls=2, storage=path)
    with pytest.raises(KeyboardInterrupt):
        run(raising(KeyboardInterrupt()), constraints=[lambda x: x[0] == 1])
    run(simulator := Simulator(), constraints=[lambda x: x[0] == 0])
    assert [x[0] for x in simulator.calls] == [0, 0]
    assert states(path) == ["cancelled", "complete", "complete"]


@pytest.mark.parametrize("nothing", [np.nan, np.inf, {"y": None}])
def test_an_outage_that_shows_as_nan_ends_the_run_too(path, nothing):
    calls = []

    def func(x):
        calls.append(x)
        return x.sum() if len(calls) <= 12 else nothing

    with pytest.raises(RuntimeError, match="no longer gives a value"):
        minimize(func, space=16, n_calls=60, storage=path)
    assert len(calls) <= 25
    assert not np.isnan(minimize(sum, space=16, n_calls=30, storage=path).func_vals).any()


def test_a_return_that_is_forgotten_beside_one_for_bad_designs_stops_the_run():
    calls = []

    def func(x):
        if x.all():
            return np.nan
        calls.append(x.sum())

    with pytest.raises(TypeError, match="return"):
        minimize(func, space=16, n_calls=60)
    assert len(calls) == 10


def test_a_run_evaluates_the_stored_design_after_another_process_has_edited_the_space(path):
    def func(x):
        editor = binopt.BinaryActiveOptimizer(storage=path)
        editor.set_params(space=binopt.space.Real(0, 10 * editor.space_.block.high))
        return x

    result = minimize(func, space=binopt.space.Real(0, 1), n_calls=4, storage=path)
    assert result.func_vals.tolist() == pytest.approx(result.x_iters)
    assert max(result.x_iters) > 1


def test_the_retry_of_a_told_failure_counts_as_a_call_in_no_run(path):
    optimizer = binopt.BinaryActiveOptimizer(8, storage=path)
    optimizer.tell(optimizer.ask(3), [None, None, 1])
    assert minimize(sum, space=8, n_calls=2, retry_failed=True, storage=path).nfev == 5
    assert minimize(sum, space=8, n_calls=4, storage=path).nfev == 7
