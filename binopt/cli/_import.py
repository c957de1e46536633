"""``binopt import``."""

from collections.abc import Callable
from pathlib import Path

import click

from binopt._tables import as_name, read_grids
from binopt.cli._columns import Columns
from binopt.cli._header import RESULT_NAMES, Header, find_results
from binopt.cli._matching import IfOther, Matching
from binopt.cli._results import Sheet
from binopt.cli._study import open_history, path_argument, say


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
    columns, needs = Columns.of(study), list(study.goal.needs)
    wanted = {name: [title] for name, title in columns.outputs.items()}
    first = next(iter(wanted))
    if result and study.goal.n_objectives > 1 and first != "y":
        raise click.UsageError(f"--result is for one objective; name the columns {needs}.")
    # A sheet from `ask` has the study's own titles, whatever the user's sheets call the results.
    own_title, sites = wanted[first][0], set(map(as_name, columns.sites))
    aliases = [name for name in RESULT_NAMES if name not in sites and first == "y"]
    choices = [result] if result else [own_title, *aliases]
    wanted[first] = [*choices, own_title]
    try:
        table = find_results(grids, choices, or_else=[columns.own["trial"], own_title])
        header = Header(columns, table.titles, wanted)
        if missing := [wanted[name][0] for name in needs if name not in header.outputs]:
            raise ValueError(f"It lacks the columns {missing}, which the goal needs.")
        rows = Sheet(columns, table, header, needs, decimal)
        named = {entry.number for entry in rows.entries}
        if_other: IfOther = "replace" if replace else "repeat" if repeat else "refuse"
        matching = Matching(study, columns, rows, if_other)
        not_run = matching.check_numbers(by_design, as_run)
        reports, replaces = matching.reports()
        # The study keeps the first names, since the next sheet may be in another order.
        names = [header.titles[column] for column in header.sites]
        are_first = header.is_by_order and not study.columns and len(set(names)) == len(names)
        new = study.record(
            reports,
            "replace" if replaces else "refuse",
            skip_known=True,
            columns=names if are_first else None,
        )
    except ValueError as error:
        raise ValueError(f"Nothing is imported from {file}. {error}") from error

    if result and not any(as_name(title).startswith(as_name(result)) for title in header.titles):
        say(f"There is no column {result!r}, so the results are those in {own_title!r}.")
    n_failed = sum(trial.state == "failed" for trial in new)
    say(
        f"Recorded {len(new) - n_failed} values and {n_failed} failures; "
        f"{len(rows.entries) - len(new)} were known, and {rows.n_blank} are blank."
    )
    for note in matching.notes:
        say(note)
    pending = [trial.number for trial in study.pending]
    if withdrawn := [number for number in not_run if number in pending]:
        study.cancel(None, withdrawn)
        say(f"Withdrew the trials {withdrawn}, since other designs were run in their place.")
    if by_design and (left := [number for number in pending if number in named]):
        say(f"The trials {left} are still pending; if these rows stand for them, use --as-run.")
