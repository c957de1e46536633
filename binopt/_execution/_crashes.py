"""Which trials were under way when a design may have crashed a whole run.

A run that a design can crash keeps an empty file beside the study, and removes it unless it
crashes. The next run evaluates the pending trials of that run in a process of their own.
"""

import glob
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from binopt._study import Study, Trial

SUFFIX = "-unfinished-"
DIGITS = 16  # hexadecimal, for the number of the run


@contextmanager
def crash_marker(study: Study, run: int) -> Iterator[None]:
    """Keep the file of `run` in place until the block ends, or for good if its executor breaks."""
    if study.path is None:
        yield
        return
    marker, is_broken = Path(f"{study.path}{SUFFIX}{run:0{DIGITS}x}"), False
    marker.touch()
    try:
        yield
    except BrokenExecutor:
        is_broken = True
        raise
    finally:
        if not is_broken:
            marker.unlink(missing_ok=True)


def count_crashes(study: Study, trial: Trial) -> int:
    """Return how many runs have crashed while they held `trial`."""
    if study.n_starts(trial.number) < 2:
        return 0
    return len(_runs_of(study, {trial.number}) & _markers_of_dead_runs(study).keys())


def remove_old_markers(study: Study) -> None:
    """Remove the files of the crashed runs whose trials have all been dealt with."""
    if markers := _markers_of_dead_runs(study):
        for run in markers.keys() - _runs_of(study, {trial.number for trial in study.pending}):
            with suppress(OSError):  # perhaps another user's file
                markers[run].unlink()


def _runs_of(study: Study, numbers: set[int]) -> set[int | None]:
    return {entry.run for entry in study.log if entry.number in numbers}


def _markers_of_dead_runs(study: Study) -> dict[int, Path]:
    if study.path is None:
        return {}
    paths = study.path.parent.glob(f"{glob.escape(study.path.name)}{SUFFIX}{'[0-9a-f]' * DIGITS}")
    markers = {int(path.name[-DIGITS:], 16): path for path in paths}
    return {run: path for run, path in markers.items() if not study.is_running(run)}
