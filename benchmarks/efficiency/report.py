"""The table as the figure and the Markdown tables of the documentation."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pages import markdown, renew
from peers import FAST_PEERS, SLOW_PEERS
from runs import CHECKPOINTS
from tasks import BUDGETS, LARGE, PBO, TUNED, UNSEEN

PEERS = [*FAST_PEERS, *SLOW_PEERS]
METHODS = ["binopt", "CNN-IBO", "FM with annealing", *PEERS]
HEADLINE = ["filter4-48", "filter2-40", "diode", "glass-50", "labs-50", "nk-50"]
COLOURS = {  # Okabe and Ito's, which the colour-blind can tell apart
    "binopt": "#0072B2",
    "CNN-IBO": "#56B4E9",
    "Optuna GP": "#D55E00",
    "Optuna TPE": "#E69F00",
    "annealing": "#009E73",
    "Nevergrad Lengler": "#CC79A7",
    "random search": "#777777",
}
PAPERS_VALUE = 0.43014


def write_report(table, root):
    """Draw the figure, and renew each table that a page holds between two marks."""
    _draw(table).savefig(root / "docs/figures/efficiency.png", dpi=110)
    tables = {
        "headline": _headline(table),
        "medians": _medians(table, TUNED[:5]) + "\n\n" + _medians(table, TUNED[5:] + LARGE),
        "half": _half(table),
        "unseen": _medians(table, UNSEEN),
        "pbo": _pbo(table),
        "batches": _batches(table),
        "practical": _practical(table),
    }
    for page in root / "README.md", root / "docs/benchmarks.md":
        renew(page, tables)


def _values(table, problem, method, n):
    """Return each seed's value after `n` evaluations, from the shortest runs that get there."""
    runs = table[(table.problem == problem) & (table.method == method) & (table.budget >= n)]
    return runs[runs.budget == runs.budget.min()][str(n)].astype(float)


def _number(value):
    if np.isnan(value):
        return "not run"
    return f"{value:.{3 if abs(value) < 2 else 2 if abs(value) < 100 else 1}f}".replace("-", "−")


def _quartiles(values, usual=(3, 10)):
    if len(values) < 3:
        return f"{_number(values.median())}, n = {len(values)}" if len(values) else "not run"
    low, median, high = map(_number, values.quantile([0.25, 0.5, 0.75]))
    return f"{median} ({low}, {high})" + ("" if len(values) in usual else f", n = {len(values)}")


def _best_peer(table, problem, n):
    medians = pd.Series({peer: _values(table, problem, peer, n).median() for peer in PEERS})
    return medians.fillna(np.inf).idxmin(), medians.min()


def _headline(table):
    rows = []
    for problem in HEADLINE:
        own = [_values(table, problem, "binopt", n).median() for n in (150, 300)]
        peer, value = _best_peer(table, problem, 300)
        rows.append([f"`{problem}`", *map(_number, own), f"{_number(value)} ({peer})"])
    return markdown(["Problem", "binopt, 150", "binopt, 300", "Best peer, 300"], rows)


def _medians(table, problems):
    methods = [m for m in METHODS if table[table.method == m].problem.isin(problems).any()]
    rows = [[m, *(_quartiles(_values(table, p, m, 300)) for p in problems)] for m in methods]
    return markdown(["Method", *(f"`{problem}`" for problem in problems)], rows)


def _half(table):
    rows = []
    for problem in TUNED + LARGE + UNSEEN:
        for n in sorted({300, BUDGETS.get(problem, 300)}):
            half, full = (_values(table, problem, "binopt", each).median() for each in (n // 2, n))
            peer, value = _best_peer(table, problem, n)
            verdict = "yes" if half <= value else "**no**"
            best = f"{_number(value)} ({peer})"
            rows.append([f"`{problem}`", f"{n:,}", _number(half), _number(full), best, verdict])
    header = ["Problem", "B", "binopt, B/2", "binopt, B", "Best peer, B", "As good in half"]
    return markdown(header, rows)


def _pbo(table):
    rows = []
    for problem in PBO:
        spans = [_values(table, problem, method, 300) for method in ("binopt", "annealing")]
        cells = [" / ".join(map(_number, sorted(span))) for span in spans]
        peer, value = _best_peer(table, problem, 300)
        rows.append([f"`{problem}`", *cells, f"{_number(value)} ({peer})"])
    return markdown(["Problem", "binopt", "annealing", "Best peer's median"], rows)


def _batches(table):
    columns = [("binopt", 100), ("binopt ask(8)", 150), ("binopt", 300), ("binopt ask(8)", 450)]
    rows = [
        [f"`{problem}`", *(_number(_values(table, problem, *each).median()) for each in columns)]
        for problem in TUNED
    ]
    return markdown(
        ["Problem", "singly, 100", "in eights, 150", "singly, 300", "in eights, 450"], rows
    )


def _practical(table):
    others = table[~table.problem.isin(TUNED + LARGE + UNSEEN + PBO)]
    rows = [
        [
            f"`{problem}`",
            method,
            len(runs),
            _number(runs["150"].median()),
            f"{_quartiles(runs[str(budget)], range(99))} at {budget:,}",
            f"{runs.failed.median():.1%}" if runs.failed.any() else "",
        ]
        for (problem, method, budget), runs in others.groupby(["problem", "method", "budget"])
    ]
    return markdown(["Problem", "Method", "Seeds", "At 150", "At the end", "Failed"], rows)


def _draw(table):
    figure, axes = plt.subplots(2, 3, figsize=(10, 5.8), sharex=True, layout="constrained")
    counts = [n for n in CHECKPOINTS if n <= 300]
    for ax, problem in zip(axes.flat, HEADLINE, strict=True):
        for method, colour in COLOURS.items():
            values = [_values(table, problem, method, n) for n in counts]
            low, median, high = np.transpose([each.quantile([0.25, 0.5, 0.75]) for each in values])
            width = 2.5 if method == "binopt" else 1.2
            ax.plot(counts, median, color=colour, label=method, linewidth=width, zorder=1 + width)
            ax.fill_between(counts, low, high, color=colour, alpha=0.12, linewidth=0)
        ax.set_title(problem)
    axes[0, 0].axhline(PAPERS_VALUE, color="k", linestyle=":", label="the paper, after 3,025")
    figure.supxlabel("evaluations", fontsize="medium")
    figure.supylabel("best value so far: median and quartiles", fontsize="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
