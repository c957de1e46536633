"""``binopt report``."""

from collections.abc import Callable
from pathlib import Path

import click

from binopt.cli._study import open_history, say, study_argument


def page_options(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add ``--output`` and ``--force`` to a command that writes a report."""
    path = click.Path(dir_okay=False, path_type=Path)
    output = click.option("-o", "--output", type=path, help=f"The page.  [default: {default}]")
    force = click.option("--force", is_flag=True, help="Overwrite a file that is no report.")
    return lambda command: output(force(command))


@click.command()
@study_argument
@page_options("the study's name, with .html")
@click.option("--no-model", is_flag=True, help="Leave out the plots of the model, to save time.")
def report(study: str, output: Path | None, force: bool, no_model: bool) -> None:
    """Write the study as one HTML page, with pictures."""
    history = open_history(study)
    output = output or Path(study).with_suffix(".html")

    from binopt._optimizer import BinaryActiveOptimizer
    from binopt.plots import check_report_path, write_report

    check_report_path(output, force)
    method = history.method
    facts = {"method": ", ".join(f"{name} = {part}" for name, part in method.items()) or "default"}
    if history.functions:
        facts["not applied"] = f"the study's Python functions: {', '.join(history.functions)}"
    surrogate = method.get("surrogate")
    if isinstance(surrogate, dict) and "object" in surrogate:
        facts["model"] = f"the default, since a file cannot hold the study's {surrogate['object']}"
    optimizer = BinaryActiveOptimizer.from_study(history)
    title = Path(study).name
    write_report(optimizer, output, model=not no_model, title=title, facts=facts, overwrite=force)
    say(f"Wrote {output}.")
