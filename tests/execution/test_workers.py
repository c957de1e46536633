"""`n_jobs`, `timeout` and `executor`. Objectives are closures, as users write them."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import cloudpickle
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LinearRegression
from threadpoolctl import ThreadpoolController, threadpool_info

import binopt
from binopt._execution._threads import THREAD_VARIABLES

minimize = partial(
    binopt.minimize, surrogate=LinearRegression(), n_initial_points=999, random_state=0
)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def by_design(result, name="func_vals"):
    return {tuple(x.tolist()): each for x, each in zip(result.x_iters, result[name], strict=True)}


def hanging_at_all_ones(pids):
    """Return an objective that hangs, with a child in another session and an orphan."""

    def func(x):
        if x.all():
            sleep = [sys.executable, "-IS", "-c", "import time; time.sleep(99)"]
            orphan = child = subprocess.Popen(sleep, start_new_session=True).pid
            if os.name == "posix":  # Windows has no sessions by which to find an orphan
                orphan = subprocess.getoutput("sleep 99 >/dev/null 2>&1 & echo $!")
            pids.write_text(f"{os.getpid()} {child} {orphan}")
            time.sleep(99)
        return x.sum()

    return func


def assert_all_end(pids):
    numbers = list(map(int, pids.read_text().split()))
    assert len(numbers) == 3
    wait_until(lambda: all(map(is_gone, numbers)))


def test_the_next_design_is_asked_for_as_each_one_ends():
    lock, started, running, most = threading.Lock(), [], set(), [0]

    def func(x):
        with lock:
            started.append(number := len(started))
            running.add(number)
            most[0] = max(most[0], len(running))
        # The first two outlast all the others, which a loop in batches would never start.
        wait_until(lambda: len(started) >= (12 if number < 2 else 3))
        running.remove(number)
        return x.sum()

    with ThreadPoolExecutor(8) as executor:
        result = minimize(func, 8, n_calls=12, n_jobs=3, executor=executor)
    assert (most[0], len(by_design(result))) == (3, 12)
    np.testing.assert_array_equal(np.sum(result.x_iters, axis=1), result.func_vals)


def test_each_trouble_of_a_worker_is_one_failure_and_harms_no_other(tmp_path, caplog):
    hanging = hanging_at_all_ones(tmp_path / "pids")

    def func(x):
        name = "".join(map(str, x))
        with open(tmp_path / name, "a") as calls:
            calls.write("+")
        if name == "000" or (name == "001" and (tmp_path / name).read_text() == "+"):
            psutil.Process().kill()
        return 1 / 0 if name == "010" else hanging(x)

    result = minimize(func, 3, n_jobs=3, timeout=1.5, storage=tmp_path / "run.db")
    errors = {x: info["error"] for x, info in by_design(result, "infos").items() if info}
    assert errors.keys() == {(0, 0, 0), (0, 1, 0), (1, 1, 1)}
    assert ("signal 9" if os.name == "posix" else "The worker ended") in errors[0, 0, 0]
    assert "ZeroDivisionError" in errors[0, 1, 0]
    assert errors[1, 1, 1] == "Timed out after 1.5 s."
    assert all(y == sum(x) for x, y in by_design(result).items() if x not in errors)
    calls = {path.name: len(path.read_text()) for path in tmp_path.glob("[01]??")}
    assert calls == {f"{n:03b}": 2 if n < 2 else 1 for n in range(8)}
    assert (result.n_calls, caplog.text.count("once more")) == (8, 2)
    assert_all_end(tmp_path / "pids")


@pytest.fixture
def three_cores(monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("binopt._execution._threads.cpu_count", lambda: 3)


def test_workers_share_the_cores_and_leave_the_settings_here_alone(three_cores, monkeypatch):
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    before, children = threadpool_info(), set(psutil.Process().children())

    def func(x):
        (blas,) = threadpool_info()
        settings = (
            blas["num_threads"],
            os.environ["NUMBA_NUM_THREADS"],
            os.environ["MKL_NUM_THREADS"],
        )
        return os.getpid() if settings == (1, "1", "7") else None

    pids = set(minimize(func, 4, n_calls=4, n_jobs=2).func_vals.astype(int).tolist())
    assert len(pids - {os.getpid(), *(child.pid for child in children)}) == 2
    assert all(map(is_gone, pids))
    assert threadpool_info() == before


@pytest.mark.parametrize(
    ("n_jobs", "variable", "expected"),
    [(8, "", 1), (1, "", 3), (8, "OMP_NUM_THREADS", 3), (8, "OPENBLAS_NUM_THREADS", 3)],
)
def test_threads_share_blas_unless_the_user_has_a_limit(
    three_cores, monkeypatch, n_jobs, variable, expected
):
    if variable:
        monkeypatch.setenv(variable, "3")
    blas = ThreadpoolController().select(internal_api="openblas")

    def n_threads(x):
        return max(each["num_threads"] for each in blas.info())

    with blas.limit(limits=3), ThreadPoolExecutor(8) as executor:
        result = minimize(n_threads, 8, n_calls=16, n_jobs=n_jobs, executor=executor)
        assert n_threads(None) == 3
    assert set(result.func_vals) == {expected}


def test_each_thread_of_an_executor_holds_torch_to_its_share(three_cores):
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(3)  # which new threads start with
    try:
        with ThreadPoolExecutor(1) as executor:
            options = {"n_calls": 4, "n_jobs": 8, "executor": executor}
            result = minimize(lambda x: torch.get_num_threads(), 8, **options)
            assert executor.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
    assert set(result.func_vals) == {1}


def test_an_objective_that_only_raises_shows_its_error_and_where():
    def broken(x):
        return x[99]

    with pytest.raises(IndexError) as caught:
        minimize(broken, 8, timeout=60)
    assert "in broken" in "".join(caught.value.__notes__)


def test_quick_failures_that_overtake_the_first_call_do_not_stop_the_run():
    released = threading.Event()

    def func(x):
        return released.wait(60) if x.all() else open("missing.dat")

    def callback(result):
        if result.nfev == 12:
            released.set()

    with ThreadPoolExecutor(2) as executor:
        options = {"x0": [1] * 8, "executor": executor, "callback": callback}
        result = minimize(func, 8, n_calls=13, n_jobs=2, **options)
    assert (result.fun, result.nfev) == (1, 13)
    assert "missing.dat" in result.errors[0]


def test_a_worker_that_cannot_start_fails_no_design(tmp_path, monkeypatch):
    class Fatal:
        def __reduce__(self):
            return os._exit, (3,)

        def __call__(self, x):
            return 0

    def no_more_files(env):
        raise OSError(24, "Too many open files")

    options = {"timeout": 60, "storage": tmp_path / "run.db"}
    with pytest.raises(OSError, match="status 3 at its start"):
        minimize(Fatal(), 4, **options)
    monkeypatch.setattr("binopt._execution._process._Child", no_more_files)
    with pytest.raises(OSError, match=r"Cannot start a worker.*open files"):
        minimize(sum, 4, **options)
    study = binopt.BinaryActiveOptimizer(storage=options["storage"])
    assert (study.yi, list(study.pending)) == ([], [0])


def test_an_objective_that_cannot_reach_a_worker_is_no_failure(tmp_path):
    class Unloadable:
        def __reduce__(self):
            return int, ("no number",)

        def __call__(self, x):
            return 0

    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to a worker"):
        minimize(lambda x: lock.locked(), 4, n_jobs=2)
    with pytest.raises(TypeError, match=r"cannot load func.*no number") as caught:
        minimize(Unloadable(), 4, timeout=60)
    assert caught.value.result.nfev == 0


@pytest.mark.parametrize(
    "arguments",
    [{"n_jobs": 0}, {"n_jobs": 1.5}, {"timeout": 0}, {"timeout": "1m"}, {"executor": "dask"}],
    ids=str,
)
def test_a_wrong_argument_about_workers_is_named(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        minimize(sum, 4, **arguments)


@pytest.mark.parametrize("ending", [True, ZeroDivisionError])
def test_designs_in_flight_are_finished_when_a_callback_ends_the_run(ending):
    first, released = threading.Lock(), threading.Event()

    def callback(result):
        threading.Timer(0.05, released.set).start()
        return ending is True or 1 / 0

    def func(x):
        return first.acquire(blocking=False) or released.wait(60)

    with ThreadPoolExecutor(3) as executor:
        try:
            result = minimize(func, 8, n_jobs=3, executor=executor, callback=callback)
        except ZeroDivisionError as error:
            result = error.result
    assert result.func_vals.tolist() == [1, 1, 1]


def test_a_run_that_is_ending_on_an_error_stores_each_result_as_it_comes(tmp_path):
    path, turns, ending = tmp_path / "run.db", iter(range(3)), threading.Event()

    def func(x):
        if turn := next(turns):
            ending.wait(60)
            time.sleep(0.05)
            wait_until(lambda: len(binopt.BinaryActiveOptimizer(storage=path).yi) == turn)
        return turn

    options = {"n_jobs": 3, "storage": path, "callback": lambda result: ending.set() or 1 / 0}
    with ThreadPoolExecutor(3) as executor, pytest.raises(ZeroDivisionError) as caught:
        minimize(func, 8, executor=executor, **options)
    assert caught.value.result.func_vals.tolist() == [0, 1, 2]


def test_a_process_pool_takes_a_lambda_and_its_breaking_fails_no_design(tmp_path, three_cores):
    path = tmp_path / "run.db"
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        options = {"executor": executor, "n_jobs": 2, "storage": path}
        minimize(lambda x: threadpool_info()[0]["num_threads"], 8, n_calls=3, **options)
        with pytest.raises(BrokenExecutor):
            minimize(lambda x: os._exit(1), 8, n_calls=9, **options)
    study = binopt.BinaryActiveOptimizer(storage=path)
    assert (study.yi, list(study.pending)) == ([1, 1, 1], [3, 4])


def test_dask_survives_a_killed_worker_and_a_hung_evaluation(tmp_path):
    def func(x):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(f"{x}\n")
        if x.tolist() == [0, 1, 0] and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            psutil.Process().kill()
        return x.sum()

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(**options, host="127.0.0.1", scheduler_kwargs={"dashboard": False}) as cluster,
        Client(cluster) as client,
    ):
        result = minimize(func, 3, n_jobs=2, executor=client.get_executor())
        hung = minimize(hanging_at_all_ones(tmp_path / "pids"), 1, executor=client, timeout=1)
        assert_all_end(tmp_path / "pids")
    assert by_design(result) == {x: sum(x) for x in np.ndindex(2, 2, 2)}
    assert len((tmp_path / "calls").read_text().splitlines()) == 8 + 1
    assert by_design(hung, "infos") == {(0,): None, (1,): {"error": "Timed out after 1 s."}}


def test_ctrl_c_ends_the_wait_for_an_executor():
    released = threading.Event()

    def func(x):
        time.sleep(0.1)
        _thread.interrupt_main()  # like Ctrl-C on Windows, this does not wake a waiting thread
        return released.wait(60)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt) as caught:
            minimize(func, 4, executor=executor)
        released.set()
    signal.signal(signal.SIGINT, before)
    assert caught.value.result.elapsed < 30


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"] if os.name == "posix" else ["kill"])
def test_a_run_that_is_ended_leaves_no_process_and_is_resumed(tmp_path, ending):
    path, pids = tmp_path / "run.db", tmp_path / "pids"
    job = partial(minimize, hanging_at_all_ones(pids), 2, n_jobs=2, storage=path)
    (tmp_path / "job").write_bytes(cloudpickle.dumps(job))
    code = (
        "import pickle, signal, sys; signal.signal(2, signal.default_int_handler)\n"
        "pickle.load(open(sys.argv[1], 'rb'))()"
    )
    study = binopt.BinaryActiveOptimizer(storage=path)
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "job"]) as run:
        try:
            wait_until(lambda: pids.exists() and len(study.yi) == 3)
            assert minimize(pytest.fail, 2, storage=path).nfev == 3  # a live run keeps its trial
        finally:
            run.kill() if ending == "kill" else run.send_signal(signal.SIGINT)
    assert_all_end(pids)
    calls = []
    assert minimize(lambda x: calls.append(x.tolist()) or 2, 2, storage=path).nfev == 4
    assert calls == [[1, 1]]
    assert list(tmp_path.glob("run.db*")) == [path]
