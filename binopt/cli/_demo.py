"""``binopt demo``."""

from itertools import groupby
from pathlib import Path
from typing import Any

import click

from binopt.cli._report import page_options
from binopt.cli._study import say, to_json

DEFAULT = "filter4-48"
PAPERS_BITS = "000011110101000000001111000000111100000011110000"  # the paper's best design
PAPERS_EVALUATIONS = 3025
PAGE = "binopt-demo.html"


@click.command()
@click.argument("name", default=DEFAULT)
@click.option("--calls", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@page_options(PAGE)
def demo(name: str, calls: int, seed: int, output: Path | None, force: bool) -> None:
    """Optimize a built-in problem, and write a report.

    The default is the paper's window coating, 24 layers of four materials. Others are diode,
    alloy, filter2-N, labs-N, glass-N and nk-N, for N bits.
    """
    from binopt._execution import minimize
    from binopt.objectives import MultilayerFilter, get_benchmark
    from binopt.plots import check_report_path, write_report

    problem, output = get_benchmark(name), output or Path(PAGE)
    check_report_path(output, force)
    result = minimize(problem, problem.space, n_calls=calls, random_state=seed, verbose=True)
    designs = {"binopt": (result.x, result.nfev)}
    if name == DEFAULT:
        (papers,) = problem.space.inverse_transform([list(map(int, PAPERS_BITS))])
        designs["The paper"] = papers, PAPERS_EVALUATIONS

    is_filter = isinstance(problem, MultilayerFilter)
    order = " Layers are listed from the side that faces the light." if is_filter else ""
    click.echo(f"Lower values are better.{order}")
    for title, (x, n_calls) in designs.items():
        click.echo(f"\n{title}: {problem(x):.4f} after {n_calls:,} simulations")
        click.echo(_stack(problem, x) if is_filter else to_json(x))

    write_report(result, output, problem, title=f"binopt demo: {name}", overwrite=force)
    say(f"\nWrote {output}; open it in a browser.")


def _stack(problem: Any, x: Any) -> str:
    lines = []
    for material, layers in groupby(x):
        n_layers = len(list(layers))
        thickness = n_layers * problem.thickness_nm / problem.n_layers
        lines.append(f"  {material:<6}{thickness:4.0f} nm  {'#' * 2 * n_layers}")
    return "\n".join(lines)
