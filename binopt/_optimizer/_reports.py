"""From the arguments of `tell` and `cancel` to the trials and results that they mean."""

from itertools import compress
from typing import Any

from binopt._inputs import check_same_order, read_designs, site_labels, split_results, unmeasured
from binopt._study import Report, Study
from binopt.space import Rows, as_plain

NOT_GIVEN: Any = object()


def identify(study: Study, x: Any, trial: Any) -> tuple[Rows | None, list[int] | None, bool]:
    """Return the rows or None, the trial numbers or None, and whether one trial is meant."""
    if trial is None:
        if x is NOT_GIVEN:
            raise TypeError("Say which design is meant, by x or by trial=number.")
        if hasattr(x, "loc"):
            study.refresh()  # another process may have told the first table, which names the sites
        rows, is_one = read_designs(x, study.space, study.columns, study.rows_of)
        return rows, None, is_one
    numbers = as_plain(trial)
    is_one = not isinstance(numbers, list)
    numbers = [numbers] if is_one else numbers
    if None in numbers:
        raise ValueError("There is no trial None.")
    if x is NOT_GIVEN or x is None:
        return None, numbers, is_one
    given, _, _ = identify(study, x, None)
    if given is not None and len(given) != len(numbers):
        raise ValueError(f"Got {len(given)} designs but {len(numbers)} trial numbers.")
    return given, numbers, is_one


def read_reports(study: Study, x: Any, y: Any, trial: Any = None, info: Any = None) -> list[Report]:
    """Return a report for each design, but for those whose result is a blank in a table."""
    rows, numbers, is_one = identify(study, x, trial)
    n = len(numbers or []) if rows is None else len(rows)
    check_same_order(y, x=x, trial=trial, info=info)
    results, info = [y] if is_one else _results(study, y, n), as_plain(info)
    if is_one or not isinstance(info, list):
        info = [info] * n
    elif len(info) != n:
        raise ValueError(f"Got {n} designs but {len(info)} entries of info.")
    blanks: list[Any] = [None] * n
    reports = map(Report, results, numbers or blanks, blanks if rows is None else rows, info)
    needed = list(y) if _are_objectives(y, study) else study.goal.needs
    return list(compress(reports, ~unmeasured(y, n, needed)))


def _results(study: Study, y: Any, n: int) -> list[Any]:
    y = y.to_numpy() if _are_objectives(y, study) else y
    scalars = [name for name, (shape, _) in study.output_shapes.items() if not shape]
    return split_results(y, n, [*study.goal.needs, *scalars])


def _are_objectives(y: Any, study: Study) -> bool:
    """Tell whether the columns of a data frame are the objectives, whatever they are called."""
    goal = study.goal
    return hasattr(y, "columns") and goal.objective is None and set(y).isdisjoint(goal.needs)


def new_columns(study: Study, x: Any) -> list[Any] | None:
    """Return the names of the sites, if `x` is the first table to give them."""
    labels = None if study.columns else site_labels(x, study.space)
    can_be_kept = study.path is None or all(type(each) in (str, int) for each in labels or [])
    return labels if can_be_kept else None
