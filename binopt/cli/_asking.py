"""``binopt ask``, ``tell``, ``cancel`` and ``discard``."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from binopt._study import Report
from binopt._tables import as_name, read_complex, read_outputs
from binopt.cli._cells import TRUTH_VALUES
from binopt.cli._columns import PREDICTED, Columns, blank_sheet
from binopt.cli._study import (
    open_history,
    open_optimizer,
    output_options,
    path_argument,
    say,
    sheet_writer,
    to_json,
)

if TYPE_CHECKING:
    from binopt._optimizer import BinaryActiveOptimizer

MIN_VALUES = 5  # before a sheet has predictions
Z_95 = 1.96  # standard deviations on each side of a normal mean that hold 95%


@click.command()
@path_argument
@click.option("-n", type=click.IntRange(1, 10_000), default=1, help="How many designs.")
@click.option(
    "--fix", metavar="NAME=VALUE", multiple=True, help="Hold an entry, for these designs only."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print a sheet to fill in, not JSON.")
@output_options
def ask(
    study_path: str, n: int, fix: tuple[str, ...], as_csv: bool, output: Path | None, force: bool
) -> None:
    """Hand out designs to evaluate, one JSON line each."""
    optimizer, trials = open_optimizer(study_path), []
    study = optimizer.study_
    fixed = _fixed(fix, Columns.of(study))
    try:
        with sheet_writer(output, force) as write:
            trials = optimizer.hand_out(n, fixed=fixed or None)
            designs = study.space.inverse_transform([trial.row for trial in trials])
            if as_csv or output:
                write(blank_sheet(study, trials, _predictions(optimizer, designs)))
            else:
                for trial, x in zip(trials, designs, strict=True):
                    click.echo(to_json({"trial": trial.number, "x": x}))
    except BaseException:  # nobody has these designs, so they must not stay pending
        if trials:
            study.cancel(None, [trial.number for trial in trials])
        raise
    if len(trials) < n:
        say(f"Only {len(trials)} designs were left.")


def _fixed(texts: Sequence[str], columns: Columns) -> dict[str, Any]:
    """Return the value of each site that a NAME=VALUE holds, read as a sheet's cell would be."""
    space = columns.space
    fixed: dict[str, Any] = {}
    groups = {name: slice(site, site + 1) for site, name in enumerate(columns.sites)}
    if space.form is dict:
        groups |= dict(zip(space.names, space.site_slices, strict=True))
    by_name = {as_name(name): sites for name, sites in groups.items()}
    for text in texts:
        name, is_pair, value = text.partition("=")
        if not is_pair or (sites := groups.get(name) or by_name.get(as_name(name))) is None:
            listed = list(space.names if space.form is dict else columns.sites[:10])
            raise click.UsageError(f"--fix takes NAME=VALUE with one of {listed}, not {text!r}.")
        names, cells = space.site_names[sites], columns.cells[sites.start]
        parts = [value] if len(names) == 1 else value.strip("[]").split(",")
        if len(parts) == 1:  # a sequence, or one value for all the sites of an entry
            parts = list(value) if cells.block.is_sequence and value[1:] else parts * len(names)
        if len(parts) != len(names):
            raise ValueError(f"--fix {name} takes {len(names)} values, not {len(parts)}.")
        try:
            fixed |= {each: cells.read(part, ".") for each, part in zip(names, parts, strict=True)}
        except ValueError as error:
            raise ValueError(f"--fix {name} {error}.") from None
    return fixed


def _predictions(optimizer: "BinaryActiveOptimizer", designs: list[Any]) -> dict[str, Any]:
    """Return the prediction and its 95% range for each objective and limited number, by title."""
    study, columns = optimizer.study_, {}
    if not designs or sum(trial.state == "complete" for trial in study.told) < MIN_VALUES:
        return {}
    has_std = all(fit.model.gives_std for fit in optimizer.fit_models().objectives)
    objectives = np.reshape(optimizer.predict(designs, has_std), (1 + has_std, len(designs), -1))
    predictions = dict(zip(study.goal.names, objectives.transpose(2, 0, 1), strict=True))
    for name in study.goal.limits:
        if name not in predictions and study.output_shapes[name][0] == ():
            predictions[name] = np.atleast_2d(optimizer.predict(designs, has_std, output=name))
    for name, (mean, *std) in predictions.items():
        numbers = [mean, *(mean + z * each for each in std for z in (-Z_95, Z_95))]
        for end, column in zip(("", "_low", "_high"), numbers, strict=False):
            columns[f"{PREDICTED}{name}{end}"] = [float(f"{number:.6g}") for number in column]
    return columns


# Unknown options are let through, or a value such as -1e-3 would be taken for one.
@click.command(context_settings={"ignore_unknown_options": True})
@path_argument
@click.argument("trial", type=int)
@click.argument("values", nargs=-1)
@click.option("--failed", is_flag=True, help="The evaluation failed, and has no value.")
@click.option("--reason", help="Why it failed.")
@click.option("--info", metavar="JSON", help="Data to keep with the trial.")
@click.option("--replace", is_flag=True, help="Correct an earlier value or failure.")
def tell(
    study_path: str,
    trial: int,
    values: tuple[str, ...],
    failed: bool,
    reason: str | None,
    info: str | None,
    replace: bool,
) -> None:
    """Record the result of a trial.

    VALUES is a number, outputs as NAME=VALUE or as one JSON object, or - to read either a number
    or JSON from standard input.
    """
    y = _result(values) if values else None
    if failed == bool(values):
        raise click.UsageError("Give either a value or --failed.")
    numbers: Any = y.values() if isinstance(y, dict) else [y]
    if reason is not None and values and all(np.isfinite(each).all() for each in numbers):
        raise click.UsageError("--reason is for a failure; keep other notes with --info.")
    try:
        data = None if info is None else json.loads(info)
    except ValueError as error:
        raise ValueError(f"--info is not JSON: {error}") from error
    report = Report(y, trial, info=data, error=reason)
    # Outputs that lack a name are kept, since standard input cannot be read again.
    open_history(study_path).record(
        [report], "replace" if replace else "refuse", keep_unusable=not replace
    )


def _result(texts: tuple[str, ...]) -> Any:
    """Return a number, a list with one for each objective, or outputs by name."""
    if texts == ("-",):
        texts = (sys.stdin.buffer.read().decode("utf-8-sig").strip(),)
    pairs = [text.partition("=") for text in texts]
    if all(is_named and not name.startswith(("{", "-")) for name, is_named, _ in pairs):
        if len({name for name, *_ in pairs}) < len(pairs):
            raise ValueError("An output is named twice.")
        return {name: _read_one_output(value) for name, _, value in pairs}
    return list(map(_read, texts)) if texts[1:] else _read(texts[0])


def _read_one_output(text: str) -> Any:
    if text.startswith("{"):  # a complex one, which on its own would be read as two outputs
        return _read(f'{{"value": {text}}}')["value"]
    number = TRUTH_VALUES.get(text.lower(), read_complex(text, "."))
    return _read(text) if number is None else number


def _read(text: str) -> Any:
    if (result := read_outputs(text)) is None:
        raise ValueError(
            f"{text[:80]!r} is no option, no number such as 0.43 or -1e-3, and no outputs such as "
            'cost=2.5 or {"cost": 2.5}.'
        )
    return result


@click.command()
@path_argument
@click.argument("trials", type=int, nargs=-1, required=True)
def cancel(study_path: str, trials: tuple[int, ...]) -> None:
    """Withdraw pending trials, which is no failure."""
    open_history(study_path).cancel(None, trials)


@click.command()
@path_argument
@click.argument("trials", type=int, nargs=-1, required=True)
def discard(study_path: str, trials: tuple[int, ...]) -> None:
    """Set spoilt results aside. They stay in the log, and are neither values nor failures."""
    open_history(study_path).discard(trials)
