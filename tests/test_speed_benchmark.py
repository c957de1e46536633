"""The arithmetic of the speed benchmark, and that it stops a cell which does not end."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
CELLS = """
from speed.cells import BASE, Job
from speed.meter import measure

def fill(watch, size):
    watch.repeat(lambda: b"x" * 500_000 * size.n)

def spin(watch, size):
    for _ in watch:
        while True:
            pass

print(measure(Job("fill", fill, box=0), BASE).mb)
stopped = measure(Job("spin", spin, rehearse=False, cap=0.1), BASE)
print(stopped.ran_out, stopped.ms > 0)
"""


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import_module("speed.report")
    return import_module("speed")


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark reads /proc.")
def test_a_cell_shows_its_own_memory_and_is_stopped_at_the_cap():
    output = subprocess.check_output([sys.executable, "-c", CELLS], cwd=BENCHMARKS, text=True)
    megabytes, stopped = output.splitlines()
    assert float(megabytes) == pytest.approx(50, abs=5)
    assert stopped == "time True"


@pytest.mark.parametrize(
    ("ours", "peers", "expected"),
    [
        ("10", ["400", "100"], "10 (0.1)"),
        ("1234", ["2000"], "**1,200 (0.62)**"),
        ("10", ["1000 out"], "10 (<0.01)"),
        ("900 out", ["100"], "**>900 (>9)**"),
        ("900 out", ["800 out"], ">900†"),
        ("0.5", [], "0.5"),
    ],
)
def test_a_time_is_compared_with_the_fastest_peer(speed, ours, peers, expected):
    jobs = [speed.cells.Job(str(number), None) for number in range(1 + len(peers))]
    readings = {
        job.cell(speed.cells.BASE): speed.results.Reading(ms=float(ms), ran_out=out and "time")
        for job, text in zip(jobs, [ours, *peers], strict=True)
        for ms, _, out in [text.partition(" ")]
    }
    row = speed.cells.Row("", jobs[0], jobs[1:])
    assert speed.report.entry(readings, row, speed.cells.BASE) == expected


def test_a_quadratic_cost_grows_a_hundredfold(speed):
    job, sizes = speed.cells.Job("", None), speed.cells.BITS[2:]
    readings = {job.cell(size): speed.results.Reading(ms=size.bits**2) for size in sizes}
    assert speed.report.per_tenfold(readings, job, *sizes, "ms") == "**100**"


def test_the_page_shows_what_was_recorded(speed, tmp_path):
    text = (BENCHMARKS.parent / "docs/speed.md").read_text("utf-8")
    page = tmp_path / "speed.md"
    page.write_text(text, "utf-8")
    speed.report.write_report(speed.results.load(BENCHMARKS / "results/speed.csv"), page)
    assert page.read_text("utf-8") == text
