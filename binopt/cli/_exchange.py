"""``binopt import`` and ``export``."""

from collections.abc import Callable
from pathlib import Path

import click

from binopt._tables import as_name, read_grids
from binopt.cli._columns import full_sheet, own_names, site_names
from binopt.cli._header import RESULT_NAMES, Header, find_results
from binopt.cli._matching import Matching
from binopt.cli._results import Sheet
from binopt.cli._study import open_history, output_options, path_argument, say, sheet_writer


def sheet_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the file of a sheet, and the options that say how to read it."""
    options = [
        click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
        click.option("--result", metavar="NAME", help="The column of results.  [default: y]"),
        click.option("--sheet", metavar="NAME", help="The worksheet, if several have results."),
        click.option("--decimal", type=click.Choice(".,"), help="The decimal mark, if in doubt."),
        click.option("--encoding", default="", help="That of a CSV file.  [default: UTF-8]"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("import")
@path_argument
@sheet_options
@click.option(
    "--replace", is_flag=True, help="Where a result differs from a known one, correct it."
)
@click.option("--repeat", is_flag=True, help="Where a result differs from a known one, keep both.")
@click.option(
    "--as-run",
    is_flag=True,
    help="Where a row differs from its pending trial, record the row and withdraw the trial.",
)
@click.option("--by-design", is_flag=True, help="Ignore the trial numbers, as of another study.")
def import_(
    study_path: str,
    file: Path,
    result: str | None,
    sheet: str | None,
    decimal: str | None,
    encoding: str,
    replace: bool,
    repeat: bool,
    as_run: bool,
    by_design: bool,
) -> None:
    """Record the results in a CSV or xlsx file: all of them, or none.

    A blank result is not measured yet, and "failed" is a failure. Results that the study has
    already are not added again.
    """
    if as_run and by_design:
        raise click.UsageError("--as-run needs the trial numbers, which --by-design ignores.")
    if replace and repeat:
        raise click.UsageError("Give either --replace or --repeat.")
    study, grids = open_history(study_path), read_grids(file, encoding, sheet)
    own, sites = own_names(study), set(map(as_name, site_names(study)))
    wanted = [result] if result else [own["y"], *(n for n in RESULT_NAMES if n not in sites)]
    try:
        # A sheet from `ask` has its results in y, whatever the user's own sheets call them.
        table = find_results(grids, wanted, or_else=[own["trial"], own["y"]])
        header = Header(study, table.titles, [*wanted, own["y"]])
        rows = Sheet(study, table, header, decimal)
        named, matching = {entry.number for entry in rows.entries}, Matching(study, rows)
        if by_design:
            matching.ignore_numbers()
        not_run = matching.check_numbers(as_run)
        reports = matching.reports("replace" if replace else "repeat" if repeat else "refuse")
        # The study keeps the first names, since the next sheet may be in another order.
        names = [header.titles[column] for column in header.sites]
        are_first = header.is_by_order and not study.columns and len(set(names)) == len(names)
        notes = {"columns": names} if are_first else {}
        new = study.record(reports, "replace" if replace else "refuse", skip_known=True, **notes)
    except ValueError as error:
        raise ValueError(f"Nothing is imported from {file}. {error}") from error

    if result and as_name(result) != as_name(title := header.titles[header.own["y"] or 0]):
        say(f"There is no column {result!r}, so the results are those in {title!r}.")
    n_failed = sum(trial.state == "failed" for trial in new)
    say(
        f"Recorded {len(new) - n_failed} values and {n_failed} failures; "
        f"{len(rows.entries) - len(new)} were known, and {rows.n_blank} are blank."
    )
    pending = [trial.number for trial in study.pending]
    if withdrawn := [number for number in not_run if number in pending]:
        study.cancel(None, withdrawn)
        say(f"Withdrew the trials {withdrawn}, since other designs were run in their place.")
    if by_design and (left := [number for number in pending if number in named]):
        say(f"The trials {left} are still pending; if these rows stand for them, use --as-run.")


@click.command()
@path_argument
@output_options
def export(study_path: str, output: Path | None, force: bool) -> None:
    """Write every trial as CSV, or to a CSV or xlsx file."""
    study = open_history(study_path)
    with sheet_writer(output, force) as write:
        write(full_sheet(study, study.trials))
