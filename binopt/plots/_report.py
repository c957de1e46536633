"""A study on one page."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from binopt._optimizer import BinaryActiveOptimizer
from binopt._study import Result, facts_of, facts_table, near_optimal_places
from binopt._tables import write_atomically
from binopt.objectives import Problem
from binopt.plots._cells import has_named_sites
from binopt.plots._convergence import plot_convergence
from binopt.plots._design import design_height, plot_design
from binopt.plots._effects import (
    draw_effects,
    draw_sequence_effects,
    effects_height,
    is_sequence,
    leading_effects,
    sequence_height,
)
from binopt.plots._near_optimal import draw_designs, spread_over_front
from binopt.plots._page import START, element, figure, page, table
from binopt.plots._pareto import goal_names, plot_pareto
from binopt.plots._parity import plot_parity
from binopt.plots._quantity import MAX_SAMPLES, Quantity
from binopt.plots._sites import draw_change_costs, draw_importance, importances
from binopt.plots._spectrum import Optics, plot_spectrum
from binopt.plots._studies import (
    StudyLike,
    as_result,
    as_table,
    failures,
    indices_of,
    output_values,
    without_fidelity,
)
from binopt.space import as_plain

N_LISTED = 10
MAX_PARETO_ROWS = 100
MAX_SITE_COLUMNS = 12  # with more sites, a table has a column for each entry of the space
MAX_MODELLED = 5  # objectives and limited outputs
MAX_CHANGES = 20_000  # that are predicted for the map of costs
MIN_VALUES = 10  # different designs with a value, for a model to be worth showing
SHOWN_BELOW = "x", "trials", "cannot win"  # lines of a summary that get a section of their own
SQLITE_START = b"SQLite format 3\0"


def write_report(
    study: StudyLike,
    path: str | os.PathLike[str],
    problem: Problem | None = None,
    *,
    model: bool = True,
    surrogate: Any = None,
    title: str = "binopt report",
    facts: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a study as one HTML page, which has no scripts and loads nothing.

    Parameters
    ----------
    study : result or optimizer
        It may be empty, or have only failures.
    path : str or path
        A name that ends in ``.html``. An earlier report is replaced.
    problem : Problem, optional
        Adds its geometry to the designs, and any spectrum.
    model : bool, default=True
        Show how well a model predicts, which sites and levels matter, and what changing the best
        design would cost. These take most of the time.
    surrogate : str or regressor, optional
        That model. By default the optimizer's, or "auto" for a result.
    title : str, default="binopt report"
        The heading.
    facts : dict, optional
        Further lines for the table under it.
    overwrite : bool, default=False
        Also replace a file that is no report. A study is never replaced.
    """
    check_report_path(Path(path), overwrite)
    result = as_result(study)
    known = facts_of(result)
    if isinstance(study, BinaryActiveOptimizer):
        states = Counter(trial.state for trial in study.study_.trials if not trial.is_told)
        known |= {state: f"{count:,}" for state, count in states.items()}
    known |= facts or {}
    parts = [facts_table({name: known[name] for name in known if name not in SHOWN_BELOW})]
    parts += _progress(result)
    if result.success and result.goal.n_objectives > 1:
        parts += _pareto_set(result, problem)
    elif result.success:
        parts += [*_best(result, problem), *_leading(result, problem)]
    elif result.nearest_miss is not None:
        parts += _nearest_misses(result, problem)
    if model and not failures(result)[result.at_target].all():
        parts += _sources(study, result, surrogate)
        for name in goal_names(result)[:MAX_MODELLED]:
            parts += _model(study, Quantity(study, name, surrogate), surrogate)
    parts += [*_excluded(result), *_failures(result)]
    write_atomically(path, page(title, parts).encode())


def check_report_path(path: Path, overwrite: bool) -> None:
    """Raise if a report cannot be written to `path`, or would destroy something there."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(START))
        if start.startswith(SQLITE_START):
            raise ValueError(f"{path} is a study or another database, and is never overwritten.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The name of a report must end in .html, unlike {path}.")
    if path.is_file() and not (overwrite or b'data-generator="binopt"' in start):
        raise FileExistsError(
            f"{path} exists, and is no report; pass overwrite=True to replace it."
        )
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"There is no folder {path.parent} to write to.")


def _progress(result: Result) -> Iterator[str]:
    yield element("h2", "Progress")
    if not result.nfev:
        yield element("p", "Nothing has been evaluated yet.")
        return
    goal, names = result.goal, goal_names(result)
    caption = "Every evaluation in the order told, and the best feasible value up to it."
    if goal.n_objectives > 1:
        caption = "The volume of objective space that the feasible trials dominate so far."
    yield figure(partial(plot_convergence, result), caption)
    if goal.n_objectives > 1:
        yield figure(partial(plot_pareto, result), "The trade-off between the objectives.", 4.5)
    if len(names) > goal.n_objectives:
        yield figure(partial(plot_pareto, result, names), "Every trial against the limits.", 4.5)


def _best(result: Result, problem: Problem | None) -> Iterator[str]:
    yield element("h2", "The best design")
    caption, view = f"The design of trial {result.best_trial}.", without_fidelity(result)
    yield figure(partial(plot_design, view, problem), caption, design_height(view.space))
    yield element("pre", _as_json(result.x))
    if isinstance(problem, Optics):
        yield figure(partial(plot_spectrum, result, problem), "Its spectrum, and the target.")


def _leading(result: Result, problem: Problem | None) -> Iterator[str]:
    indices = near_optimal_places(result, 0, np.inf, 1, N_LISTED)
    yield element("h2", "The leading designs")
    if len(indices) > 1:
        caption = f"The {len(indices)} best feasible designs that differ, best first."
        yield figure(partial(draw_designs, result, problem, indices), caption)
    distances = result.space.distances(result.rows[indices], result.rows[indices[:1]])[:, 0]
    unlike = "sites unlike the best", [f"{round(distance, 1):g}" for distance in distances]
    yield _designs_table(result, indices, *[unlike] * (result.space.n_sites > MAX_SITE_COLUMNS))


def _pareto_set(result: Result, problem: Problem | None) -> Iterator[str]:
    yield element("h2", "The Pareto set")
    drawn, listed = (spread_over_front(result, n) for n in (N_LISTED, MAX_PARETO_ROWS))
    caption = (
        f"{len(drawn)} of the {len(result.x):,} designs that no other beats in every objective."
    )
    yield figure(partial(draw_designs, result, problem, drawn), caption)
    if len(listed) < len(result.x):
        yield element("p", f"The table lists {len(listed)} of them, from end to end.")
    yield _designs_table(result, listed)


def _nearest_misses(result: Result, problem: Problem | None) -> Iterator[str]:
    yield element("h2", "The nearest misses")
    [nearest] = indices_of(result, result.nearest_miss)
    view = without_fidelity(result)
    draw = partial(plot_design, view.x_iters[nearest], view.space if problem is None else problem)
    caption = f"The design of trial {result.nearest_miss}, which comes closest to the limits."
    yield figure(draw, caption, design_height(view.space))
    order = np.argsort(result.violation, kind="stable")
    is_miss = result.at_target & ~failures(result) & ~np.isin(result.trials, list(result.excluded))
    yield _designs_table(result, order[is_miss[order]][:N_LISTED])


def _designs_table(result: Result, indices: Any, *more: tuple[str, list[str]]) -> str:
    """Return a row for each of these trials: its values, limited outputs, settings and info."""
    result = without_fidelity(result)
    goal, space = result.goal, result.space
    columns = [("trial", [result.trials[index] for index in indices])]
    values, scores = (
        as_table(result, each)[indices].T for each in (result.func_vals, result.scores)
    )
    for name, told, estimates in zip(goal.names, values, scores, strict=True):
        name = "value" if name == "y" else name
        if result.is_estimate:
            columns.append((f"estimated {name}", [f"{value:.6g}" for value in estimates]))
        columns.append((name, [f"{value:.10g}" for value in told]))
    for name in goal_names(result)[goal.n_objectives :]:
        columns.append((name, [f"{value:.6g}" for value in output_values(result, name)[indices]]))
    columns += more

    settings = space.values_of(result.rows[indices])
    parts = list(zip(space.names, space.site_slices, strict=True))
    if space.n_sites <= MAX_SITE_COLUMNS and has_named_sites(result):
        parts = [(name, slice(site, site + 1)) for site, name in enumerate(result.site_names)]
    for name, own in parts:
        columns.append(("x" if name is None else name, [_joined(each[own]) for each in settings]))
    infos = [result.infos[index] for index in indices]
    if any(info is not None for info in infos):
        columns.append(("info", ["" if info is None else _as_json(info) for info in infos]))
    header, cells = zip(*columns, strict=True)
    return table(header, zip(*cells, strict=True))


def _joined(values: list[Any]) -> str:
    """Return settings as text. Bits and letters need no spaces between them."""
    texts = list(map(str, values))
    return ("" if all(len(text) == 1 for text in texts) else " ").join(texts)


def _sources(study: StudyLike, result: Result, surrogate: Any) -> Iterator[str]:
    if result.at_target.all() and not result.related:
        return
    if isinstance(study, Result) or surrogate is not None:
        study = Quantity(study, result.goal.names[0], surrogate).model
    yield element("h2", "Other sources")
    yield element(
        "p",
        "How well each cheaper fidelity and related study agrees with the target: the rank "
        "correlation between its model's predictions and the target's values. At 1 it ranks "
        "designs as the target does, at 0 it is unrelated, and at −1 it is inverted.",
    )
    rows = [
        (name, f"{n:,}", "too few values" if np.isnan(r) else f"{r:.2f}", "yes" if used else "no")
        for name, n, r, used in study.agreement()
    ]
    yield table(["source", "results", "rank correlation", "used by the model"], rows)


def _model(study: StudyLike, quantity: Quantity, surrogate: Any) -> Iterator[str]:
    result, valued = quantity.result, quantity.valued
    yield element("h2", "The model" if quantity.name == "y" else f"The model of {quantity.name}")
    n_designs = len(set(result.space.class_keys(result.rows[valued])))
    if n_designs < MIN_VALUES or not np.ptp(quantity.values[valued]):
        yield element(
            "p", f"A model needs {MIN_VALUES} designs with values that are not all equal."
        )
        return
    yield figure(
        partial(plot_parity, study, output=quantity.name, surrogate=surrogate),
        "What the model predicts before it is told. Each design is predicted from earlier trials "
        "only. The nearer the points are to the line, the more the next pictures can be trusted; "
        "about 95% of them should be within two predicted standard deviations."
        + f" It uses {MAX_SAMPLES} random trials."
        * (len(quantity.sample) < result.nfev),
        height=4.5,
    )
    importance = importances(quantity)
    yield figure(
        partial(draw_importance, quantity, importance),
        "Which sites matter: how far the prediction moves, on average, when one site of an "
        "evaluated design is changed.",
        height=3.5,
    )
    caption = "Which levels are good: the mean prediction when a site is set to each."
    if is_sequence(quantity):
        yield figure(partial(draw_sequence_effects, quantity), caption, sequence_height(quantity))
    elif has_named_sites(without_fidelity(result)) or result.space.n_sites == 1:
        effects = leading_effects(quantity, importance)
        yield figure(partial(draw_effects, quantity, effects), caption, effects_height(effects))
    n_changes = sum(b.n_sites * (2 if b.is_number else b.n_levels) for b in result.space.blocks)
    if result.success and result.goal.names == [quantity.name] and n_changes <= MAX_CHANGES:
        yield figure(
            partial(draw_change_costs, quantity),
            "What the least harmful change of each site would cost the best design, as the model "
            "predicts it. A number moves by one step, or by 1% of its range. A negative cost is "
            "an improvement.",
            height=3.5,
        )


def _excluded(result: Result) -> Iterator[str]:
    trials = defaultdict(list)
    for number, rule in result.excluded.items():
        trials[rule].append(str(number))
    if trials:
        yield element("h2", "Trials that cannot win")
        rows = [(f"{len(each):,}", rule, ", ".join(each)) for rule, each in trials.items()]
        yield table(["count", "broken rule", "trials"], rows)


def _failures(result: Result) -> Iterator[str]:
    failed = np.flatnonzero(failures(result))
    if not len(failed):
        return
    reasons = [result.errors[index] or "no reason given" for index in failed]
    last = {reason: result.trials[index] for reason, index in zip(reasons, failed, strict=True)}
    commonest = Counter(reasons).most_common(N_LISTED)
    yield element("h2", "Failures")
    rows = [(f"{count:,}", last[reason], reason) for reason, count in commonest]
    yield table(["count", "last trial", "reason"], rows)
    if n_more := len(last) - len(commonest):
        yield element("p", f"There are {n_more:,} other reasons.")


def _as_json(data: Any) -> str:
    return json.dumps(as_plain(data), ensure_ascii=False, default=repr)
