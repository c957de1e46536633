"""``binopt run``."""

import sys

import click

from binopt.cli._show import summary
from binopt.cli._study import open_optimizer, say, study_argument

RETRY_HINT = "Once the program is mended, --retry-failed evaluates the failed trials again."


@click.command()
@study_argument
@click.option("--calls", type=click.IntRange(0), help="Over all runs.  [default: 100]")
@click.option("--max-cost", type=float, help="The same limit on cost, in a space with a fidelity.")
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
    calls: int | None,
    max_cost: float | None,
    jobs: int,
    timeout: float | None,
    retry_failed: bool,
    command: tuple[str, ...],
) -> None:
    """Evaluate designs with a program, until the calls are made.

    COMMAND follows "--". It gets the design as JSON on standard input and the trial's number in
    BINOPT_TRIAL, and prints the value, or its outputs as JSON, as its last line. The same command
    resumes the study.
    """
    from binopt._execution import Budget, ProcessPool, Progress, Run
    from binopt.cli._program import Program

    pool = ProcessPool(Program(command), jobs, timeout)
    optimizer = open_optimizer(study)
    optimizer.check()

    budget = Budget(optimizer.study_, calls, max_cost)
    progress = Progress(budget, has_bar=sys.stderr.isatty(), say=say)
    result = Run(optimizer, pool, budget, jobs, progress).complete(retry_failed=retry_failed)
    if not result.success:
        all_failed = result.nfev and not optimizer.study_.has_value
        raise RuntimeError(f"{result.message} {RETRY_HINT if all_failed else ''}")
    say(result.message)
    click.echo(summary(optimizer.study_, result))
