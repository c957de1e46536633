"""Kill processes that share one study at random moments, and check that nothing is lost.

    python benchmarks/crashes.py [--rounds 200] [--processes 8]

Half the processes ask and tell, and half run `minimize`. Each writes down what the study has
acknowledged to it. In a round, one of them gets SIGKILL, and a new one takes its place.
"""

import argparse
import json
import logging
import os
import random
import signal
import sqlite3
import tempfile
import time
import traceback
from contextlib import closing
from pathlib import Path

from sklearn.linear_model import LinearRegression

from binopt import BinaryActiveOptimizer, minimize
from binopt.solvers import LocalSearchSolver

N_BITS = 24


def value(x):
    return float(x @ range(1, N_BITS + 1))


def method(modelled):
    """All have one seed, so those that ask at the same time want the same design."""
    return {
        "surrogate": LinearRegression(),
        "solver": LocalSearchSolver(n_iterations=2),
        "n_initial_points": 10 if modelled else 10**9,
        "random_state": 0,
    }


def work(folder, number):
    """Go on until killed."""
    diary = os.open(folder / f"{number}.diary", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(event, x):
        os.write(diary, f"{event} {''.join(map(str, x))}\n".encode())

    def acknowledged(result):
        if calls:  # a resumed run also asks before its first call
            write("told", calls.pop())

    options = method(modelled=number % 5 == 0) | {"storage": folder / "run.db"}
    if number % 2:
        calls = []
        func = lambda x: calls.append(x) or value(x)  # noqa: E731
        minimize(func, N_BITS, n_calls=10**9, callback=acknowledged, **options)
    optimizer = BinaryActiveOptimizer(N_BITS, **options)
    while True:
        write("asked", x := optimizer.ask())
        optimizer.tell(x, value(x))
        write("told", x)


def start(folder, number):
    if pid := os.fork():  # which saves loading the libraries again
        return pid
    try:
        work(folder, number)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL, "a process ended by itself"


def crash(folder, n_rounds, n_processes):
    """Return how many kills left a journal, that is, fell while some process was writing."""
    rng, n_in_a_write = random.Random(0), 0
    pids = [start(folder, number) for number in range(n_processes)]
    try:
        for number in range(n_processes, n_processes + n_rounds):
            time.sleep(rng.uniform(0, 0.25))
            kill(pids.pop(rng.randrange(n_processes)))
            n_in_a_write += (folder / "run.db-journal").exists()
            pids.append(start(folder, number))
    finally:
        for pid in pids:
            kill(pid)
    return n_in_a_write


def check(folder):
    """Compare the diaries with the file, which is read with plain SQL."""
    path = folder / "run.db"
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT count(*) FROM trials WHERE run IS NOT NULL"
        (n_calls,) = db.execute(query).fetchone()
        minimize(value, N_BITS, n_calls=n_calls, storage=path, **method(modelled=False))
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        trials = db.execute("SELECT design, value, state, run FROM trials").fetchall()
        query = "SELECT count(*) - count(DISTINCT trial) FROM log WHERE state = 'pending'"
        (n_taken_over,) = db.execute(query).fetchone()
    stored = {"".join(map(str, json.loads(row))): y for row, y, _, _ in trials}
    events = [line.split() for diary in folder.glob("*.diary") for line in diary.open()]
    asked, told = ([bits for event, bits in events if event == e] for e in ("asked", "told"))
    right = {bits: sum(place * int(bit) for place, bit in enumerate(bits, 1)) for bits in told}
    return {
        "trials": len(trials),
        "acknowledged_results": len(told),
        "takeovers": n_taken_over,
        "faults": {
            "results_lost": sum(stored.get(bits) != y for bits, y in right.items()),
            "asks_lost": len(set(asked) - stored.keys()),
            "handed_out_twice": len(asked) - len(set(asked)) + len(trials) - len(stored),
            "evaluated_by_two": len(told) - len(set(told)),
            "left_by_dead_runs": sum(t[2] == "pending" and t[3] is not None for t in trials),
            "lock_files_left": len(list(folder.glob("run.db-run-*"))),
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--folder", help="on the file system to be tried")
    arguments = parser.parse_args()
    logging.getLogger("binopt").setLevel(logging.ERROR)  # each run would announce its calls
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        n_in_a_write = crash(Path(name), arguments.rounds, arguments.processes)
        report = {"rounds": arguments.rounds, "kills_during_a_write": n_in_a_write}
        report |= check(Path(name))
    print(json.dumps(report, indent=1))
    raise SystemExit(any(report["faults"].values()))
