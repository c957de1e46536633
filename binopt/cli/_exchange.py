"""``binopt import`` and ``export``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from binopt._study import Study
from binopt.cli._columns import full_sheet, own_names
from binopt.cli._header import Header, Table, as_name, find_table, result_names
from binopt.cli._matching import by_designs, by_numbers
from binopt.cli._results import read_results
from binopt.cli._sheets import Grid, read_grids, sheet_writer
from binopt.cli._study import open_history, output_options, say, study_argument


def sheet_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the file of a sheet, and the options that say how to read it."""
    options = [
        click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
        click.option("--result", metavar="NAME", help="The column of results.  [default: y]"),
        click.option("--sheet", metavar="NAME", help="The worksheet, if several have results."),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."
        ),
        click.option(
            "--encoding", default="utf-8-sig", help="That of a CSV file.  [default: UTF-8]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("import")
@study_argument
@sheet_options
@click.option("--replace", is_flag=True, help="Correct the values that differ.")
@click.option(
    "--as-run",
    is_flag=True,
    help="Where a row differs from its pending trial, record the row and withdraw the trial.",
)
@click.option("--by-design", is_flag=True, help="Ignore the trial numbers, as of another study.")
def import_(
    study: str,
    file: Path,
    result: str | None,
    sheet: str | None,
    decimal: str | None,
    encoding: str,
    replace: bool,
    as_run: bool,
    by_design: bool,
) -> None:
    """Record the results in a CSV or xlsx file: all of them, or none.

    A blank result is not measured yet, and "failed" is a failure. Results that the study has
    already are not added again.
    """
    if as_run and by_design:
        raise click.UsageError("--as-run needs the trial numbers, which --by-design ignores.")
    history, grids = open_history(study), read_grids(file, encoding, sheet)
    try:
        table, header = _find_results(grids, history, result)
        rows = read_results(table, header, history, decimal)
        reports, not_run = (
            (by_designs(rows), []) if by_design else by_numbers(rows, history, as_run)
        )
        if replace and _still_pending(history, not_run):
            # Its new result could be taken for a correction to an earlier trial of that design.
            raise ValueError("Import with --as-run alone first, and then add --replace.")
        notes = _column_notes(header, history)
        new = history.record(reports, "replace" if replace else "refuse", skip_known=True, **notes)
    except ValueError as error:
        raise ValueError(f"Nothing is imported from {file}. {error}") from error

    if result and as_name(result) != as_name(title := header.titles[header.own["y"] or 0]):
        say(f"There is no column {result!r}, so the results are those in {title!r}.")
    n_failed = sum(trial.state == "failed" for trial in new)
    say(
        f"Recorded {len(new) - n_failed} values and {n_failed} failures; "
        f"{len(reports) - len(new)} were known, and {len(table.lines) - len(reports)} are blank."
    )
    if withdrawn := _still_pending(history, not_run):
        history.cancel(None, withdrawn)
        say(f"Withdrew the trials {withdrawn}, since other designs were run in their place.")
    if by_design and (left := _still_pending(history, [each.number for each in rows.values()])):
        say(f"The trials {left} are still pending; if these rows stand for them, use --as-run.")


def _find_results(grids: list[Grid], history: Study, chosen: str | None) -> tuple[Table, Header]:
    """Find the results. A sheet that ``ask`` wrote has them in y, whatever name is `chosen`."""
    wanted, own = result_names(history, chosen), own_names(history)
    table = find_table(grids, wanted, or_else=[own["trial"], own["y"]])
    return table, Header(history, table.titles, [*wanted, own["y"]])


def _column_notes(header: Header, history: Study) -> dict[str, Any]:
    """Keep the first names, as for a data frame, since the next sheet may be in another order."""
    names = [header.titles[column] for column in header.sites]
    are_first = header.is_by_order and not history.columns and len(set(names)) == len(names)
    return {"columns": names} if are_first else {}


def _still_pending(history: Study, numbers: list[Any]) -> list[int]:
    return sorted({trial.number for trial in history.pending}.intersection(numbers))


@click.command()
@study_argument
@output_options
def export(study: str, output: Path | None, force: bool) -> None:
    """Write every trial as CSV, or to a CSV or xlsx file."""
    write_sheet, history = sheet_writer(output, force), open_history(study)
    write_sheet(full_sheet(history, history.trials))
