import json
from pathlib import Path

import numpy as np
import psutil
import pytest

from binopt import BinaryActiveOptimizer
from binopt._execution._threads import THREAD_VARIABLES

SIMULATOR = r"""
cat > "design-$BINOPT_TRIAL"; echo "$1" > argument
case $BINOPT_TRIAL in
0) printf 'step 1 of 2\n\377\n 1.5D-03 \r\n\n' ;;
1) seq 200000; echo -2 ;;
2) echo 3; seq 9999 >&2; echo out of memory >&2; exit 3 ;;
3) echo 4; echo done ;;
4) echo NaN ;;
5) kill -SEGV $$ ;;
6) echo meshing >&2; sleep 99 & echo $! > child; wait ;;
*) echo 7 ;;
esac
"""


def test_a_program_is_read_however_it_ends_and_the_same_line_resumes(binopt):
    Path("simulate").write_text(SIMULATOR)
    line = "run run.db --jobs 2 --timeout 1.5 --calls {} -- sh simulate '$HOME; --calls'"
    assert "-2 in trial 1" in binopt(line.format(8))
    binopt(line.format(9))
    table = BinaryActiveOptimizer(storage="run.db").get_result().to_dataframe(details=True)
    table = table.sort_index()
    np.testing.assert_array_equal(table.y, [0.0015, -2, *[np.nan] * 5, 7, 7])
    given = [json.loads(Path(f"design-{trial}").read_text()) for trial in table.index]
    assert given == table.iloc[:, :4].to_numpy().tolist()
    assert Path("argument").read_text() == "$HOME; --calls\n"
    assert "status 3" in table.error[2]
    assert table.error[2].endswith("9999\nout of memory")
    assert len(table.error[2]) < 2100
    assert "'done'" in table.error[3]
    assert "signal 11" in table.error[5]
    assert table.error[6] == "The program timed out after 1.5 s.\nmeshing"
    assert (table.told_at - table.asked_at)[6].total_seconds() >= 1.5
    child = int(Path("child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_programs_side_by_side_share_the_cores_but_for_the_users_own_limit(binopt, monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    monkeypatch.setattr("binopt._execution._threads.cpu_count", lambda: 16)
    script = "echo $OMP_NUM_THREADS$OPENBLAS_NUM_THREADS$NUMBA_NUM_THREADS$MKL_NUM_THREADS"
    assert "2227 in trial 0" in binopt("run run.db --jobs 8 --calls 1 -- sh -c", script)


@pytest.mark.parametrize(
    ("script", "message", "n_failed"),
    [("#!/bin/sh\necho no licence >&2; false", "no licence", 3), ("echo 1", "Cannot start", 0)],
)
def test_a_program_that_never_works_stops_the_run(binopt, script, message, n_failed):
    Path("simulate").write_text(script)
    Path("simulate").chmod(0o755)
    done = binopt.run("run run.db --calls 3 -- ./simulate")
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr.splitlines()[-1]
    assert len(BinaryActiveOptimizer(storage="run.db").yi) == n_failed


def test_failures_are_reported_once_and_can_be_evaluated_again(binopt, caplog):
    line = "run run.db --calls {} -- sh -c"
    slip = "printf 'Traceback\\n  line 3\\nKeyError\\n' >&2; echo FOM = 0.03"
    stopped, spent = (binopt.run(line.format(3), slip) for _ in range(2))
    for done in stopped, spent:
        assert done.exit_code == 1
        assert "--retry-failed" in done.stderr.splitlines()[-1]
    assert "print the value alone" in stopped.stderr
    assert "No design has a value" in spent.stderr
    assert (caplog.text + stopped.stderr).count("line 3") == 1

    optimizer = BinaryActiveOptimizer(storage="run.db")
    designs = np.array(optimizer.Xi)
    mended = "[ $BINOPT_TRIAL != 1 ] && echo $BINOPT_TRIAL"
    binopt(line.format("4 --retry-failed"), mended)
    result = optimizer.get_result()
    np.testing.assert_array_equal(result.func_vals, [0, np.nan, 2, 3])
    np.testing.assert_array_equal(result.x_iters[:3], designs)
    assert result.infos == [None, {"error": "The program ended with status 1."}, None, None]
    assert binopt.messages == "Made 3 of 4 calls; best 0.\nMade all calls.\n"
