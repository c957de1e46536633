"""A study on one page."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from binopt._study import SIGNS, Result, facts_of, facts_table, near_optimal_places
from binopt._tables import write_atomically
from binopt.objectives import Problem
from binopt.plots._convergence import plot_convergence
from binopt.plots._design import design_height, plot_design
from binopt.plots._importance import draw_importance, plot_importance
from binopt.plots._near_optimal import plot_near_optimal
from binopt.plots._page import START, element, figure, page, table
from binopt.plots._parity import draw_parity, folds, plot_parity
from binopt.plots._spectrum import Optics, plot_spectrum
from binopt.plots._studies import MAX_SAMPLES, StudyLike, as_result, sample_trials
from binopt.space import as_plain

N_LISTED = 10
MIN_VALUES = 10  # different designs with a value, for a model to be worth showing
N_FOLDS = 3
ONE_FOLD_FROM = 300  # different designs; a fold then has points enough, and fits are slow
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
        Show how well a model predicts and which sites matter, which takes up to four fits.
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
    known = {
        name: text for name, text in facts_of(result).items() if name not in ("x", "cannot win")
    }
    parts = [facts_table(known | dict(facts or {})), *_progress(result)]
    if result.success:
        parts += [*_best(result, problem), *_others(result, problem)]
    if model and result.success:
        parts += _model(study, result, surrogate)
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
    caption = "Every evaluation in the order told, and the best feasible value up to it."
    yield figure(partial(plot_convergence, result), caption)


def _best(result: Result, problem: Problem | None) -> Iterator[str]:
    yield element("h2", "The best design")
    caption = f"The design of trial {result.best_trial}."
    yield figure(partial(plot_design, result, problem), caption, design_height(result.space))
    yield element("pre", _as_json(result.x))
    if isinstance(problem, Optics):
        yield figure(partial(plot_spectrum, result, problem), "Its spectrum, and the target.")


def _others(result: Result, problem: Problem | None) -> Iterator[str]:
    places = near_optimal_places(result, 0, np.inf, 1, N_LISTED)
    yield element("h2", "The leading designs")
    if len(places) > 1:
        draw = partial(plot_near_optimal, result, problem, atol=np.inf, max_designs=N_LISTED)
        yield figure(draw, f"The {len(places)} best feasible designs that differ, best first.")
    rows = result.rows[places]
    columns = {"trial": [result.trials[place] for place in places]}
    if result.is_estimate:
        columns["estimate"] = [f"{score:.6g}" for score in result.scores[places]]
    columns["value"] = [f"{value:.10g}" for value in result.func_vals[places]]
    distances = result.space.distances(rows, rows[:1])[:, 0]
    columns["sites unlike the best"] = [f"{round(distance, 1):g}" for distance in distances]
    infos = [result.infos[place] for place in places]
    if any(info is not None for info in infos):
        columns["info"] = ["" if info is None else _as_json(info) for info in infos]
    yield table(list(columns), zip(*columns.values(), strict=True))


def _model(study: StudyLike, result: Result, surrogate: Any) -> Iterator[str]:
    yield element("h2", "The model")
    told = sample_trials(result, MAX_SAMPLES)
    valued = told[~np.isnan(result.func_vals[told])]
    n_designs = len(set(result.space.class_keys(result.rows[valued])))
    if n_designs < MIN_VALUES or not np.ptp(result.func_vals[valued]):
        yield element(
            "p", f"A model needs {MIN_VALUES} designs with values that are not all equal."
        )
        return
    parity = partial(plot_parity, study, cv=N_FOLDS, surrogate=surrogate)
    importance = partial(plot_importance, study, surrogate=surrogate)
    if n_designs >= ONE_FOLD_FROM:
        is_out, fit = next(folds(study, result, told, N_FOLDS, surrogate))
        true, rows = result.func_vals[told[is_out]], result.rows[told[is_out]]
        sign = SIGNS[result.direction]
        parity = partial(draw_parity, true, np.ravel(fit.predict_rows(rows)), sign, "held out")
        importance = partial(draw_importance, fit, result, told)
    part = f" It uses {MAX_SAMPLES} random trials of {result.nfev:,}."
    yield figure(
        parity,
        "Values against their prediction by a model that was fitted without them. The nearer to "
        "the line, the more the next picture can be trusted." + part * (result.nfev > MAX_SAMPLES),
        height=4.5,
    )
    yield figure(
        importance,
        "Which sites matter: how far the prediction moves, on average, when one site of an "
        "evaluated design is changed.",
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
    failed = np.flatnonzero(np.isnan(result.func_vals))
    if not len(failed):
        return
    reasons = [result.errors[place] or "no reason given" for place in failed]
    last = {reason: result.trials[place] for reason, place in zip(reasons, failed, strict=True)}
    commonest = Counter(reasons).most_common(N_LISTED)
    yield element("h2", "Failures")
    rows = [(f"{count:,}", last[reason], reason) for reason, count in commonest]
    yield table(["count", "last trial", "reason"], rows)
    if n_more := len(last) - len(commonest):
        yield element("p", f"There are {n_more:,} other reasons.")


def _as_json(data: Any) -> str:
    return json.dumps(as_plain(data), ensure_ascii=False, default=repr)
