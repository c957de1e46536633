"""``binopt ask``, ``tell`` and ``cancel``."""

import json
import math
from pathlib import Path

import click

from binopt._study import Report
from binopt._tables import read_number
from binopt.cli._columns import blank_sheet
from binopt.cli._study import (
    open_history,
    open_optimizer,
    output_options,
    say,
    sheet_writer,
    study_argument,
    to_json,
)


@click.command()
@study_argument
@click.option("-n", type=click.IntRange(1, 10_000), default=1, help="How many designs.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a sheet to fill in, not JSON.")
@output_options
def ask(study: str, n: int, as_csv: bool, output: Path | None, force: bool) -> None:
    """Hand out designs to evaluate, one JSON line each."""
    optimizer, trials = open_optimizer(study), []
    try:
        with sheet_writer(output, force) as write:
            trials = optimizer.hand_out(n)
            if as_csv or output:
                write(blank_sheet(optimizer.study_, trials))
            else:
                for trial in trials:
                    (x,) = optimizer.space_.inverse_transform([trial.row])
                    click.echo(to_json({"trial": trial.number, "x": x}))
    except BaseException:  # nobody has these designs, so they must not stay pending
        if trials:
            optimizer.study_.cancel(None, [trial.number for trial in trials])
        raise
    if len(trials) < n:
        say(f"Only {len(trials)} designs were left.")


# Or a value such as -1e-3 would be taken for an option.
@click.command(context_settings={"ignore_unknown_options": True})
@study_argument
@click.argument("trial", type=int)
@click.argument("value", required=False)
@click.option("--failed", is_flag=True, help="The evaluation failed, and has no value.")
@click.option("--reason", help="Why it failed.")
@click.option("--info", metavar="JSON", help="Data to keep with the trial.")
@click.option("--replace", is_flag=True, help="Correct an earlier value or failure.")
def tell(
    study: str,
    trial: int,
    value: str | None,
    failed: bool,
    reason: str | None,
    info: str | None,
    replace: bool,
) -> None:
    """Record the value of a trial."""
    y = math.nan if value is None else read_number(value)
    if y is None:
        raise ValueError(f"{value!r} is no option, and no number such as 0.43 or -1e-3.")
    if failed == (value is not None):
        raise click.UsageError("Give either a value or --failed.")
    if reason is not None and math.isfinite(y):
        raise click.UsageError("--reason is for a failure; keep other notes with --info.")
    try:
        data = None if info is None else json.loads(info)
    except ValueError as error:
        raise ValueError(f"--info is not JSON: {error}") from error
    report = Report(y, trial, info=data, error=reason)
    open_history(study).record([report], "replace" if replace else "refuse")


@click.command()
@study_argument
@click.argument("trials", type=int, nargs=-1, required=True)
def cancel(study: str, trials: tuple[int, ...]) -> None:
    """Withdraw pending trials, which is no failure."""
    open_history(study).cancel(None, trials)
