"""Reading designs from arrays, lists, dicts and data frames."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from binopt._inputs._outputs import is_missing
from binopt.space import Categorical, Rows, Space, as_numbers, as_plain


def read_designs(
    x: Any,
    space: Space,
    names: Sequence[Any] | None = None,
    code_outside: Callable[[Any], Rows] | None = None,
) -> tuple[Rows, bool]:
    """Return one design or many as rows, and whether it was one.

    A data frame, or one row of it, is read by the labels of `site_labels`. Earlier results may
    lie outside the space; `code_outside` turns such a table into rows.
    """
    x = _spelled_out(x, space)
    if labels := site_labels(x, space, names):
        is_one = not hasattr(x, "columns")
        sites = np.asarray(x.loc[labels] if is_one else x[labels], dtype=object)
        sites = sites.reshape(-1, space.n_sites)
        if code_outside is None:
            return space.transform(space.unflatten(sites)), is_one
        _refuse_typing_errors(sites, labels, space)
        return code_outside(as_plain(sites)), is_one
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

    The labels are `names` or the space's site names. Without `names`, and except in a dict space,
    any labels are accepted in their order. Other columns are ignored unless they look like sites.
    """
    x = _spelled_out(x, space)
    if hasattr(x, "columns"):
        labels = list(x.columns)
    elif hasattr(x, "loc") and (space.form or space.shape) and _is_flat(as_plain(x)):
        labels = list(x.index)
        if labels == list(range(len(labels))):
            return None  # pandas' default index names nothing
    else:
        return None
    present = set(labels)
    if len(present) < len(labels):
        raise ValueError(f"The table has two columns of the same name: {labels}.")
    for wanted in (names, space.site_names):
        if wanted and present.issuperset(wanted):
            refuse_further_sites(labels, wanted)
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


def _refuse_typing_errors(sites: Any, labels: list[Any], space: Space) -> None:
    """Raise if a cell is no category of the space, and is not likely to be an earlier one."""
    for block, own in zip(space.blocks, space.site_slices, strict=True):
        if not (isinstance(block, Categorical) and len(sites)):
            continue
        spellings = {str(each).strip().casefold() for each in block.categories}
        is_known = block.read(sites[:, own].ravel())[1].reshape(len(sites), -1)
        for row, site in np.argwhere(~is_known).tolist():
            value = sites[row, own][site]
            spelling = str(value).strip().casefold()
            if is_missing(value) or spelling in {"", *spellings} or block.categories == (0, 1):
                raise ValueError(
                    f"Design {row} has {value!r} in the column {labels[own][site]!r}; the allowed "
                    f"values are {block.allowed_values}."
                )


def refuse_further_sites(labels: Sequence[Any], sites: Sequence[Any]) -> None:
    """Raise if another column is numbered like the sites, as in a table of a larger space."""
    patterns, own = set(map(_unnumbered, sites)), set(sites)
    if further := [each for each in labels if each not in own and _unnumbered(each) in patterns]:
        raise ValueError(
            f"The columns {further[:10]} look like sites, but a design has only {len(sites)}. "
            "If they are something else, rename or drop them."
        )


def unused_name(name: str, taken: Collection[Any]) -> str:
    """Return the name for one of binopt's own columns: ``y``, or ``y_`` if a site is called y."""
    return unused_name(name + "_", taken) if name in taken else name


def _spelled_out(x: Any, space: Space) -> Any:
    """Return `x` with each sequence that is one string, such as "VDGV", as its characters."""
    if not any(block.is_sequence and block.n_sites > 1 for block in space.blocks):
        return x
    if hasattr(x, "loc") and space.form is dict and not hasattr(x, "columns"):
        return _spelled_out(x.to_frame().T, space).iloc[0]
    if hasattr(x, "columns"):
        for key, block, sites in zip(space.names, space.blocks, space.site_slices, strict=True):
            names = space.site_names[sites]
            label = x.columns[0] if space.form is None and len(x.columns) == 1 else key
            if block.is_sequence and label in x.columns and not set(names) & set(x.columns):
                letters = block.values(block.levels(x[label].tolist()))
                x = x.drop(columns=label).assign(**dict(zip(names, letters.T, strict=True)))
        return x
    # Blocks read the strings themselves. Only a list of designs must not look like one design.
    if space.form is dict or not space.blocks[0].is_sequence:
        return x
    x = list(x) if isinstance(x, Iterator) else x
    if not isinstance(plain := as_plain(x), list):
        return x
    if space.form is None:
        are_strings = all(isinstance(each, str) and len(each) > 1 for each in plain)
        return list(map(list, plain)) if are_strings else x
    heads = [each[0] if isinstance(each, list) and each else None for each in plain]
    are_strings = all(isinstance(head, str) and len(head) > 1 for head in heads)
    return [[list(each[0]), *each[1:]] for each in plain] if are_strings else x


def _unnumbered(label: Any) -> str:
    return re.sub("[0-9]+", "0", str(label))


def _is_flat(items: list[Any]) -> bool:
    return not any(isinstance(item, list | dict) for item in items)


def _depth(plain: Any) -> int:
    return 1 + _depth(next(iter(plain), None)) if isinstance(plain, list) else 0
