import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from binopt import BinaryActiveOptimizer
from binopt._execution._threads import THREAD_VARIABLES
from binopt._study import Study
from binopt.space import Categorical

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell or signals")

SIMULATOR = r"""
open(f"design-{trial}", "w").write(sys.stdin.read())
open("argument", "w").write(sys.argv[1])
match trial:
    case 0: sys.stdout.buffer.write(b"step 1 of 2\n\377\n 1.5D-03 \r\n\n")
    case 1: print(*range(200_000), -2, sep="\n")
    case 2: print(3); print(*range(9999), "out of memory", file=sys.stderr); sys.exit(3)
    case 3: print("4\ndone")
    case 4: print("NaN")
    case 5: os.kill(os.getpid(), 11)
    case 6:
        import subprocess
        print("meshing", file=sys.stderr, flush=True)
        child = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(99)"])
        with open("child", "w") as file: file.write(str(child.pid))
        child.wait()
    case _: print(7)
"""


def program(code):
    """Write a Python program that knows its `trial`, and return the command that starts it."""
    Path("simulate.py").write_text(
        f"import os, sys\ntrial = int(os.getenv('BINOPT_TRIAL'))\n{code}"
    )
    return [sys.executable, "-IS", "simulate.py"]


def states(path="run.db"):
    return [trial.state for trial in Study.open(path).trials]


def test_a_program_is_read_however_it_ends_and_the_same_line_resumes(binopt):
    timeout = 1.5 if os.name == "posix" else 10  # processes start slowly on Windows
    line, command = f"run run.db --jobs 2 --timeout {timeout}", program(SIMULATOR)
    assert "-2 in trial 1" in binopt(f"{line} --calls 8 --", *command, "$HOME; --calls")
    binopt(f"{line} --calls 9 --", *command, "$HOME; --calls")
    assert binopt.messages.startswith("Making up to 1 calls; 8 of 9 are made.")
    table = BinaryActiveOptimizer(storage="run.db").get_result().to_dataframe(details=True)
    table = table.sort_index()
    np.testing.assert_array_equal(table.y, [0.0015, -2, *[np.nan] * 5, 7, 7])
    given = [json.loads(Path(f"design-{trial}").read_text()) for trial in table.index]
    assert given == table.iloc[:, :4].to_numpy().tolist()
    assert Path("argument").read_text() == "$HOME; --calls"
    assert "status 3" in table.error[2]
    assert table.error[2].endswith("9998 out of memory")
    assert len(table.error[2]) < 2100
    assert "'done'" in table.error[3]
    assert ("signal 11" if os.name == "posix" else "status 11") in table.error[5]
    assert table.error[6] == f"The program timed out after {timeout} s.\nmeshing"
    assert (table.told_at - table.asked_at)[6].total_seconds() >= timeout
    child = int(Path("child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_programs_side_by_side_share_the_cores_but_for_the_users_own_limit(binopt, monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    monkeypatch.setattr("binopt._execution._threads.cpu_count", lambda: 16)
    code = (
        "for name in 'OMP OPENBLAS NUMBA MKL'.split(): print(end=os.getenv(name + '_NUM_THREADS'))"
    )
    assert "2227 in trial 0" in binopt("run run.db --jobs 8 --calls 1 --", *program(code))


@pytest.mark.parametrize(
    ("code", "message"),
    [("sys.exit('no licence')", "no licence"), ("print('FOM = 0.03')", "print the value alone")],
)
def test_a_program_that_never_works_stops_the_run_and_fails_no_design(binopt, code, message):
    done = binopt.run("run run.db --calls 3 --", *program(code))
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr.splitlines()[-1]
    assert states() == ["cancelled"] * 3


@posix_only
def test_a_program_that_cannot_start_fails_no_design(binopt):
    Path("simulate").write_text("echo 1")
    Path("simulate").chmod(0o755)
    assert "Cannot start" in binopt.run("run run.db -- ./simulate").stderr
    assert states() == ["pending"]


def test_an_outage_ends_the_run_and_leaves_the_files_of_earlier_trials_alone(binopt):
    binopt("init big.db --bits 12")
    code = "print(trial, file=open('calls', 'a')); print(1 / (0 <= trial < 10))"
    done = binopt.run("run big.db --", *program(code))
    assert done.exit_code == 1
    assert "ZeroDivisionError" in done.stderr.splitlines()[-1]
    assert states("big.db") == ["complete"] * 10 + ["pending"] * 5
    calls = Path("calls").read_text().split()
    assert len(calls) == len(set(calls)) == 18


@posix_only
def test_sigterm_to_the_simulators_and_then_to_the_run_fails_no_design(binopt):
    # One simulator dies of the signal, and the other catches it and gives an ordinary status.
    script = "[ $BINOPT_TRIAL = 1 ] && trap 'exit 1' TERM; echo $$ >> pids; sleep 99 & wait"
    command = [sys.executable, "-m", "binopt", "run", "run.db", "--jobs", "2", "sh", "--", "-c"]

    def wait_for_starts(n):
        while len(pids := Path("pids").read_text().split()) < n:
            assert run.poll() is None
            time.sleep(0.01)
        return pids

    Path("pids").touch()
    with subprocess.Popen([*command, script], stderr=subprocess.DEVNULL) as run:
        for pid in wait_for_starts(2):
            os.kill(int(pid), signal.SIGTERM)
        wait_for_starts(4)
        run.terminate()
    assert (run.returncode, states()) == (-signal.SIGTERM, ["pending"] * 3)


def test_failures_are_reported_once_and_can_be_evaluated_again(binopt, caplog):
    verdict = program("print('Traceback\\n  line 3', file=sys.stderr); print('NaN')")
    done = binopt.run("run run.db --calls 3 --", *verdict)
    assert done.exit_code == 1
    assert "--retry-failed" in done.stderr.splitlines()[-1]
    assert (caplog.text + done.stderr).count("line 3") == 1

    optimizer = BinaryActiveOptimizer(storage="run.db")
    designs = np.array(optimizer.Xi)
    binopt("run run.db --calls 4 --retry-failed --", *program("print(trial); sys.exit(trial == 1)"))
    result = optimizer.get_result()
    np.testing.assert_array_equal(result.func_vals, [0, np.nan, 2, 3])
    np.testing.assert_array_equal(result.x_iters[:3], designs)
    assert result.infos == [None, {"error": "The program ended with status 1."}, None, None]
    assert binopt.messages.endswith("Made 1 of 4 calls; best 0.\nMade all calls.\n")


def test_a_noisy_run_names_the_winner_that_python_and_show_do(binopt):
    rng = np.random.default_rng(0)
    designs = np.repeat([[0, 0, 0, 0], [1, 1, 1, 1]], 8, axis=0)
    values = designs[:, 0] + rng.normal(0, 0.3, 16)
    values[-1] = values.min() - 0.1  # a lucky draw of the worse design
    optimizer = BinaryActiveOptimizer(4, noisy=True, storage="noisy.db", random_state=0)
    optimizer.tell(designs, values)
    summary = binopt("run noisy.db --calls 0 --", *program(""))
    assert "[0, 0, 0, 0]" in summary
    assert f"in trial {optimizer.get_result().best_trial}" in summary
    assert summary == binopt("show noisy.db")


def test_redirected_output_is_utf_8_whatever_the_code_page(binopt):
    BinaryActiveOptimizer({"a": Categorical(["H₂O", "b"])}, storage="w.db").tell({"a": "H₂O"}, 1)
    command, env = [sys.executable, "-m", "binopt", "show", "w.db"], {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=os.environ | env, capture_output=True, check=True)
    assert "H₂O" in done.stdout.decode("utf-8")


@pytest.mark.skipif(os.name != "nt", reason="batch files are for Windows")
def test_a_batch_file_is_started_and_its_arguments_stay_text(binopt):
    python, *others = program("open('given', 'w').write(repr(sys.argv[1:])); print(5)")
    Path("my sim.bat").write_text(f'@"{python}" {" ".join(others)} %*\n')
    arguments = ["plain", "two words", "a&echo>hit", "!PATH!", "", "x=1,2^"]
    assert "5 in trial 0" in binopt("run run.db --calls 1 --", "my sim", *arguments)
    assert Path("given").read_text() == repr(arguments)
    for argument in ('a"&b', "50%", "a\nb"):
        assert "cannot take" in binopt.fails("run run.db --", "my sim", argument)


def test_outputs_are_read_from_a_last_line_of_several_megabytes(binopt):
    code = """import json
parts = [(trial + k) / 7 for k in range(60_000)]
print("log\\n" * 9999, json.dumps({"y": trial, "s21": {"re": parts, "im": parts[::-1]}}), "\\n")"""
    binopt("run run.db --calls 2 --", *program(code))
    for trial in Study.open("run.db").trials:
        parts = (trial.number + np.arange(60_000)) / 7
        np.testing.assert_array_equal(trial.outputs["s21"], parts + 1j * parts[::-1])


@pytest.mark.parametrize(
    ("other", "message", "state"),
    [("", "lack 'y'", "unusable"), (', "y": 1, "n": "ok"', "'n'", "complete")],
)
def test_outputs_that_do_not_serve_the_goal_end_the_run_and_are_kept(binopt, other, message, state):
    done = binopt.run(
        "run run.db --", *program(f"""print('{{"z": {{"re": 1, "im": 2}}{other}}}')""")
    )
    assert (done.exit_code, states()) == (1, [state])
    assert message in done.stderr.splitlines()[-1]
    assert Study.open("run.db").trials[0].outputs["z"] == 1 + 2j
