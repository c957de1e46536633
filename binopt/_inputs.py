"""Reading designs and values in the many forms that users have them in."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from binopt.space import Rows, Space, Values, as_numbers, as_plain


def read_designs(x: Any, space: Space, names: Sequence[Any] | None = None) -> tuple[Rows, bool]:
    """Return one design or many as rows, and whether it was one.

    A data frame, or one row of it, is read by the labels of `site_labels`.
    """
    if labels := site_labels(x, space, names):
        is_one = not hasattr(x, "columns")
        sites = np.asarray(x.loc[labels] if is_one else x[labels], dtype=object)
        return space.transform(space.unflatten(sites.reshape(-1, space.n_sites))), is_one
    if space.form is None and (numbers := as_numbers(x)) is not None:
        is_one = numbers.ndim <= len(space.shape)
        return space.transform(numbers[None] if is_one else numbers), is_one
    are_dicts = all(type(item) is dict for item in (x if type(x) is list else [x]))
    plain = x if are_dicts and space.form is dict else as_plain(x)  # their blocks read the arrays
    if space.form is dict:
        is_one = not isinstance(plain, list) or not all(isinstance(item, dict) for item in plain)
    else:
        is_one = plain != [] and _depth(plain) <= len(space.blocks[0].shape) + (space.form is list)
    return space.transform([plain] if is_one else plain), is_one


def site_labels(x: Any, space: Space, names: Sequence[Any] | None = None) -> list[Any] | None:
    """Return the labels under which `x` holds the sites, in their order; None if it has none.

    They are `names`, or the space's own. While there are no `names`, any will do, in order,
    unless the space is a dict. Other columns are ignored, unless they are numbered like the sites.
    """
    if hasattr(x, "columns"):
        labels = list(x.columns)
    elif hasattr(x, "loc") and (space.form or space.shape) and _is_flat(as_plain(x)):
        labels = list(x.index)
        if labels == list(range(len(labels))):
            return None  # a plain list, as far as anyone can tell
    else:
        return None
    present = set(labels)
    if len(present) < len(labels):
        raise ValueError(f"The table has two columns of the same name: {labels}.")
    for wanted in (names, space.site_names):
        if wanted and present.issuperset(wanted):
            _refuse_further_sites(labels, wanted)
            return list(wanted)
    # In x0, x1, y a site is missing, and y must not stand in for it.
    are_alike = present.isdisjoint(space.site_names) or len(set(map(_unnumbered, labels))) == 1
    if names is None and space.form is not dict and len(labels) == space.n_sites and are_alike:
        return labels
    missing = [name for name in names or space.site_names if name not in present]
    raise ValueError(
        f"The table lacks the columns {missing[:10]}; it has {len(labels)} columns, and a design "
        f"has {space.n_sites} sites."
    )


def _refuse_further_sites(labels: list[Any], sites: Sequence[Any]) -> None:
    """Raise if another column is numbered like the sites, as in a table of a larger space."""
    patterns, own = set(map(_unnumbered, sites)), set(sites)
    if further := [each for each in labels if each not in own and _unnumbered(each) in patterns]:
        raise ValueError(
            f"The columns {further[:10]} look like sites, but a design has only {len(sites)}. "
            "If they are something else, rename or drop them."
        )


def _unnumbered(label: Any) -> str:
    return re.sub("[0-9]+", "0", str(label))


def read_values(y: Any, n_designs: int) -> Values:
    """Return a float for each design, with NaN for a missing one."""
    items = np.array(as_plain(y), dtype=object)
    if items.size != n_designs or (items.ndim and len(items) != n_designs):
        raise ValueError(
            f"Got {n_designs} design(s) but {items.size} value(s). Each design takes one number; "
            "several objectives at once are not supported."
        )
    return np.array([_as_float(item, index) for index, item in enumerate(items.flat)], dtype=float)


def check_same_order(y: Any, **others: Any) -> None:
    """Raise if pandas would pair `y` with one of `others` differently than their positions do."""
    for name, other in others.items():
        differ = hasattr(y, "loc") and hasattr(other, "loc") and not y.index.equals(other.index)
        if differ and Counter(y.index) == Counter(other.index):
            raise ValueError(
                f"{name} and y have the same index labels in different orders. Pass "
                f"y.loc[{name}.index] to pair them by label, or y.to_numpy() to pair them by "
                "position."
            )


def warn_of_blanks(y: Any) -> None:
    """Warn the caller's caller that a column has blanks, which often mean "not measured yet"."""
    if hasattr(y, "isna") and (n_blanks := np.count_nonzero(y.isna())):
        warnings.warn(
            f"y has {n_blanks} blank value(s), recorded as failures, which the search then avoids. "
            "If they are not measured yet, leave their rows out with table.dropna(subset=column). "
            "If they did fail, pass y.to_numpy() to record them without this warning.",
            stacklevel=3,
        )


def read_trial_numbers(trial: Any) -> tuple[list[int], bool]:
    """Return one trial number or many as a list, and whether it was one."""
    numbers = as_plain(trial)
    return (numbers, False) if isinstance(numbers, list) else ([numbers], True)


def _is_flat(items: list[Any]) -> bool:
    return not any(isinstance(item, list | dict) for item in items)


def _depth(plain: Any) -> int:
    return 1 + _depth(next(iter(plain), None)) if isinstance(plain, list) else 0


def _as_float(item: Any, index: int) -> float:
    if item is None or is_pandas_missing(item):
        return np.nan
    if isinstance(item, str | complex) or not hasattr(item, "__float__"):
        raise ValueError(f"Value {index} is {item!r}; it must be a real number, or None.")
    return float(item)


def is_pandas_missing(item: Any) -> bool:
    return "pandas" in sys.modules and item is sys.modules["pandas"].NA
