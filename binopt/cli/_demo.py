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
GOALS: dict[str, Any] = {
    "window": {"objective": ["visible", "infrared"], "direction": ["maximize", "minimize"]}
}


@click.command()
@click.argument("name", default=DEFAULT)
@click.option("--calls", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@page_options(PAGE)
def demo(name: str, calls: int, seed: int, output: Path | None, force: bool) -> None:
    """Optimize a built-in problem, and write a report.

    The default is the paper's window coating, 24 layers of four materials. Others are window (the
    same with two objectives), diode, demux, splitter, six-ports, alloy, deflector-900-50, and
    filter2-N, labs-N, glass-N and nk-N, for N bits.
    """
    from binopt._execution import minimize
    from binopt.objectives import get_benchmark
    from binopt.plots import check_report_path, write_report

    problem, output = get_benchmark(name), output or Path(PAGE)
    check_report_path(output, force)
    goal = GOALS.get(name, {})
    result = minimize(
        problem, problem.space, n_calls=calls, random_state=seed, verbose=True, **goal
    )
    if goal:
        click.echo(repr(result))
    else:
        _print_winner(problem, result, compare=name == DEFAULT)
    write_report(result, output, problem, title=f"binopt demo: {name}", overwrite=force)
    say(f"\nWrote {output}; open it in a browser.")


def _print_winner(problem: Any, result: Any, compare: bool) -> None:
    from binopt.objectives import MultilayerFilter

    designs = {"binopt": (result.x, result.nfev)}
    if compare:
        (papers,) = problem.space.inverse_transform([list(map(int, PAPERS_BITS))])
        designs["The paper"] = papers, PAPERS_EVALUATIONS
    is_filter = isinstance(problem, MultilayerFilter)
    order = " Layers are listed from the side that faces the light." if is_filter else ""
    click.echo(f"Lower values are better.{order}")
    for title, (x, n_calls) in designs.items():
        click.echo(f"\n{title}: {problem(x):.4f} after {n_calls:,} simulations")
        click.echo(_stack(problem.layers(x)) if is_filter else to_json(x))


def _stack(layers: list[tuple[str, float]]) -> str:
    lines = []
    for material, group in groupby(layers, key=lambda layer: layer[0]):
        thicknesses = [nm for _, nm in group]
        lines.append(f"  {material:<6}{sum(thicknesses):4.0f} nm  {'##' * len(thicknesses)}")
    return "\n".join(lines)
