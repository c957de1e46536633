"""``binopt run``."""

import shutil
import sys

import click

from binopt.cli._show import summary
from binopt.cli._study import open_history, open_optimizer, say, study_argument

WAY_BACK = "Once the program is mended, --retry-failed evaluates the failed trials again."


@click.command()
@study_argument
@click.option(
    "--calls", type=click.IntRange(0), default=100, show_default=True, help="Over all runs."
)
@click.option(
    "--jobs", type=click.IntRange(1, 10_000), default=1, show_default=True, help="Side by side."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Kill a call after this long, and count it as a failure.",
)
@click.option("--retry-failed", is_flag=True, help="First evaluate the failed trials again.")
@click.argument("command", nargs=-1, required=True)
def run(
    study: str,
    calls: int,
    jobs: int,
    timeout: float | None,
    retry_failed: bool,
    command: tuple[str, ...],
) -> None:
    """Evaluate designs with a program, until the calls are made.

    COMMAND follows "--". It gets the design as JSON on standard input and the trial's number in
    BINOPT_TRIAL, and prints the value as its last line. The same line resumes the study.
    """
    if shutil.which(command[0]) is None:
        raise ValueError(
            f"{command[0]!r} is not a program that can be run. No shell is used: give its path, "
            "such as ./simulate, and each argument apart."
        )
    optimizer = open_optimizer(study)

    from binopt._execution import ProcessPool, Run
    from binopt.cli._program import Program

    optimizer.solver_  # noqa: B018, so that a wrong method costs no evaluation
    pool = ProcessPool(Program(command, timeout), jobs, None)
    has_bar = sys.stderr.isatty()
    loop = Run(optimizer, pool, calls, jobs, verbose=has_bar, progress=None if has_bar else say)
    try:
        result = loop.complete(retry_failed=retry_failed)
        if not result.success:
            raise RuntimeError(result.message)
    except RuntimeError as error:
        if any(trial.state == "failed" for trial in optimizer.study_.told):
            error.add_note(WAY_BACK)
        raise
    say(result.message)
    click.echo(summary(open_history(study)))
