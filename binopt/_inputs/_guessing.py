"""Guessing a space from designs."""

from typing import Any

import numpy as np

from binopt._inputs._outputs import is_missing
from binopt.space import Binary, Block, Categorical, Integer, Real, Space, as_plain


def infer_space(X: Any) -> Space:
    """Return the space of bits that `X` is a list of designs of, or say how to state its space."""
    plain = as_plain(X)
    if isinstance(plain, list) and plain and all(isinstance(x, dict) for x in plain):
        guess: Any = {key: guess_block([x.get(key) for x in plain]) for key in plain[0]}
    else:
        table = np.array(plain, dtype=object)
        if table.ndim < 2 or not table.size:
            raise ValueError(
                f"X must be a list of designs of one shape, not of shape {table.shape}."
            )
        if isinstance(guess := guess_block(table), Binary):
            return Space(guess)
        if table.ndim == 2:
            columns = [guess_block(column) for column in table.T]
            if any(isinstance(block, Integer | Real) for block in columns):
                names = list(getattr(X, "columns", [None]))
                is_named = all(isinstance(name, str) for name in names)
                guess = dict(zip(names, columns, strict=True)) if is_named else columns
    raise ValueError(
        "X is no table of 0 and 1, so its space must be stated. If these are all the choices and "
        f"the whole ranges, import the classes from binopt.space and pass space={guess!r}"
    )


def guess_block(entries: Any) -> Block:
    """Return the smallest block that holds each of a list of entries."""
    table = np.array(entries, dtype=object)
    shape = table.shape[1:]
    if any(isinstance(value, list | dict) for value in table.flat):
        raise ValueError("The designs in X differ in shape, or have several parts; pass a space.")
    values = list(dict.fromkeys(table.flat))
    if any(value is not None and is_missing(value) for value in values):
        raise ValueError("X has missing entries.")
    if set(values) <= {0, 1}:
        return Binary(shape)
    if len(values) > 1 and all(type(value) in (int, float, bool) for value in values):
        kind = Real if any(value % 1 for value in values) else Integer
        return kind(min(values) + 0, max(values) + 0, shape=shape)
    return Categorical(sorted(values, key=str), shape=shape)
