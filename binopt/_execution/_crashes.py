"""Which trials were under way when a design may have crashed a whole run.

A run that a design can crash keeps an empty file beside the study, and removes it unless it
crashes. The next run evaluates the pending trials of that run in a process of their own.
"""

import glob
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path

from binopt._study import Study

SUFFIX = "-unfinished-"


@contextmanager
def crash_marker(study: Study, run: int) -> Iterator[None]:
    """Keep the file of `run` in place until the block ends, or for good if its executor breaks."""
    if study.path is None:
        yield
        return
    marker, is_broken = Path(f"{study.path}{SUFFIX}{run:x}"), False
    marker.touch()
    try:
        yield
    except BrokenExecutor:
        is_broken = True
        raise
    finally:
        if not is_broken:
            marker.unlink(missing_ok=True)


def count_crashes(study: Study) -> Counter[int]:
    """Return how many runs have crashed on each pending trial, and remove the unneeded files."""
    if study.path is None:
        return Counter()
    pattern = f"{glob.escape(study.path.name)}{SUFFIX}*"
    markers = {path.name.rpartition("-")[2]: path for path in study.path.parent.glob(pattern)}
    pending = {trial.number for trial in study.pending} if markers else set()
    held = {(each.number, each.run) for each in study.log if each.number in pending}
    crashes: Counter[int] = Counter()
    for name, marker in markers.items():
        if not study.is_running(run := int(name, 16)):
            crashes.update(numbers := [number for number, holder in held if holder == run])
            if not numbers:
                marker.unlink(missing_ok=True)
    return crashes
