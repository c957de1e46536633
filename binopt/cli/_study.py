"""What the commands share: opening a study, and writing to the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from binopt._study import Study, StudyFile
from binopt._tables import as_csv, converter, replacing

if TYPE_CHECKING:
    from binopt._optimizer import BinaryActiveOptimizer
    from binopt._study import Result

MAX_FAULTS = 20  # that are listed at once

study_argument = click.argument("study", type=click.Path(dir_okay=False))
path_argument = click.argument("study_path", metavar="STUDY", type=click.Path(dir_okay=False))


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``--output`` and ``--force``."""
    path = click.Path(dir_okay=False, path_type=Path)
    output = click.option("-o", "--output", type=path, help="A file to write.")
    return output(click.option("--force", is_flag=True, help="Overwrite that file.")(command))


def refuse_overwrite(path: Path | None, force: bool) -> None:
    if path and path.exists() and not force:
        raise ValueError(f"{path} exists, and may hold results; use --force to overwrite it.")
    if path and not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to write to.")


@contextmanager
def sheet_writer(
    path: Path | None, force: bool
) -> Iterator[Callable[[Iterable[Sequence[Any]]], Any]]:
    """Yield a function that writes rows to `path` or to standard output. Check the path first."""
    if path is None:  # a redirected file may be opened in Excel, but a pipe feeds a program
        yield lambda rows: click.echo(as_csv(rows, for_excel=sys.stdout.seekable()), nl=False)
        return
    convert = converter(path)
    refuse_overwrite(path, force)
    with replacing(path) as temporary:
        yield lambda rows: temporary.write_bytes(convert(rows))


def open_history(path: str) -> Study:
    """Open a study to read or to tell, which needs no model."""
    return Study.open(_existing(path).name)


def open_optimizer(path: str) -> "BinaryActiveOptimizer":
    """Open a study with the method that it was started with."""
    _existing(path)

    from binopt._optimizer import BinaryActiveOptimizer

    return BinaryActiveOptimizer(storage=path)


def result_of(study: Study) -> "Result":
    """Return the result that Python gives. Only a noisy study loads a model for it."""
    if not study.needs_model:
        return study.result()

    from binopt._optimizer import BinaryActiveOptimizer

    return BinaryActiveOptimizer.from_study(study).summarize()


def _existing(path: str) -> StudyFile:
    if not (file := StudyFile(path)).path.exists():
        raise ValueError(
            f"There is no study {path}. Start it with `binopt init`; `binopt space` drafts the "
            "space file for that from a sheet."
        )
    return file


def to_json(data: Any, ensure_ascii: bool = True) -> str:
    return json.dumps(data, ensure_ascii=ensure_ascii, default=lambda array: array.tolist())


def gist(reason: str) -> str:
    """Return the first and the last line of a failure's reason, which may hold a traceback."""
    first, *others = reason.splitlines() or [""]
    return f"{first} ({others[-1].strip()})" if others else first


def refuse(faults: list[str], advice: str = "") -> None:
    """Raise if there are faults. Several are first listed, one on each line."""
    if len(faults) == 1:
        raise ValueError(f"{faults[0]} {advice}")
    if faults:
        for fault in faults[:MAX_FAULTS]:
            say(" ".join(fault.split()))
        count = f"first {MAX_FAULTS}" if len(faults) > MAX_FAULTS else len(faults)
        raise ValueError(f"The {count} faults are listed above. {advice}")


def say(message: str) -> None:
    """Write a message, which is no result, to standard error."""
    click.echo(message, err=True)
