"""What a simulator returns for one design: named numbers and arrays, real or complex."""

import math
import re
import reprlib
import sys
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from binopt.space import as_plain

Outputs: TypeAlias = dict[str, Any]  # Python numbers, and read-only arrays
Shapes: TypeAlias = dict[str, tuple[tuple[int, ...], bool]]  # the shape, and whether it is complex

MAX_NUMBERS = 1_000_000  # in the outputs of one trial


class OutputError(ValueError):
    """Raised when the outputs of an evaluation cannot be read, or do not serve the goal."""


def read_outputs(y: Any) -> Outputs | None:
    """Return a copy of what a simulator returned, or None if that is a bare failure.

    Anything but a dict is the one output "y".
    """
    if hasattr(y, "loc") and y.ndim == 1 and all(isinstance(name, str) for name in y.index):
        y = y.to_dict()  # a row of a data frame
    if not isinstance(y, Mapping):
        value = y if type(y) is float else _read_output("y", y)
        value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
        value = float(value) if isinstance(value, int) else value
        return None if isinstance(value, float) and not math.isfinite(value) else {"y": value}
    outputs = {name: _read_output(name, value) for name, value in y.items()}
    if (size := sum(map(np.size, outputs.values()))) > MAX_NUMBERS:
        raise OutputError(
            f"The outputs hold {size:,} numbers; the limit is {MAX_NUMBERS:,} a trial. Save large "
            "fields to a file, and return the numbers that the goal needs."
        )
    return outputs


def readable_outputs(y: Any) -> Outputs:
    """Return as much as can be kept of a result that `read_outputs` refuses."""
    kept: Outputs = {}
    for name, value in y.items() if isinstance(y, Mapping) else ():
        try:
            kept = read_outputs(kept | {name: value}) or {}
        except OutputError:
            continue
    return kept


def same_outputs(first: Outputs | None, second: Outputs | None, rtol: float = 1e-14) -> bool:
    """Tell whether two results agree, to within a relative tolerance."""
    first, second = first or {}, second or {}
    return first.keys() == second.keys() and all(
        np.shape(value) == np.shape(second[name])
        and np.allclose(value, second[name], rtol=rtol, atol=0, equal_nan=True)
        for name, value in first.items()
    )


def add_shapes(shapes: Shapes, outputs: Outputs) -> None:
    """Note the shapes of `outputs`, or raise if one differs from what `shapes` has."""
    for name, value in outputs.items():
        if type(value) is float and name in shapes and not shapes[name][0]:
            continue  # the usual case, which must be quick
        shape, was_complex = shapes.get(name, (np.shape(value), False))
        if shape != np.shape(value):
            raise OutputError(
                f"The output {name!r} has the shape {np.shape(value)}, but in earlier trials "
                f"{shape}. Return it in the same shape each time, or under a new name."
            )
        shapes[name] = shape, was_complex or np.iscomplexobj(value)


def column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Return the columns of an output in a table: ``name``, or ``name_0``, ``name_1``, …."""
    return ["_".join(map(str, [name, *index])) for index in np.ndindex(shape)]


def column_title(name: str, shapes: Mapping[str, tuple[int, ...]]) -> str:
    """Return `name`, with an underscore if an array has a column of that name, as T has T_0."""
    stem, index = name, tuple[int, ...]()
    while match := re.fullmatch(r"(.+)_(0|[1-9]\d*)", stem):
        stem, index = match[1], (int(match[2]), *index)
        shape = shapes.get(stem, ())
        if len(shape) == len(index) + len(shapes[name]) and all(map(int.__lt__, index, shape)):
            return f"{name}_"
    return name


def array_columns(labels: Sequence[str], scalars: Collection[str]) -> dict[str, Any]:
    """Group the columns of a table by output, and return their positions in its shape.

    Columns that are numbered in full from 0 make one array, unless one is among `scalars`.
    """
    numbered: dict[str, dict[tuple[int, ...], int]] = defaultdict(dict)
    for position, label in enumerate(labels):
        name, index = label, tuple[int, ...]()
        while label not in scalars and (match := re.fullmatch(r"(.+)_(0|[1-9]\d*)", name)):
            name, index = match[1], (int(match[2]), *index)
            numbered[name][index] = position
    groups: dict[str, Any] = {label: position for position, label in enumerate(labels)}
    for name in sorted(numbered, key=len):  # so that a_0_0, a_0_1, a_1_0, a_1_1 are a, not a_0
        positions = numbered[name]
        shape = tuple(side + 1 for side in max(positions))
        is_full = math.prod(shape) == len(positions) and set(np.ndindex(shape)) == positions.keys()
        if is_full and name not in groups and all(labels[i] in groups for i in positions.values()):
            groups[name] = np.reshape([positions[index] for index in np.ndindex(shape)], shape)
            for position in positions.values():
                del groups[labels[position]]
    return groups


def is_missing(item: Any) -> bool:
    """Tell whether `item` is None, NaN or pandas' NA."""
    is_na = "pandas" in sys.modules and item is sys.modules["pandas"].NA
    return is_na or item is None or (isinstance(item, float) and math.isnan(item))


def _read_output(name: Any, value: Any) -> Any:
    if not isinstance(name, str) or not name:
        raise OutputError(f"The name of an output must be text, not {name!r}.")
    try:
        # A masked entry becomes None in a list; an array would expose the number under the mask.
        is_array = isinstance(value, np.ndarray) and not np.ma.is_masked(value)
        array = np.array(value if is_array else as_plain(value))
        if array.dtype == object:  # such as None, a fraction or a very large integer
            items = [math.nan if is_missing(item) else item for item in array.flat]
            plain = [float(item) if hasattr(item, "__float__") else item for item in items]
            array = np.reshape(plain, array.shape)
    except (TypeError, ValueError, OverflowError):
        array = np.array(None)
    if array.dtype.kind not in "biufc" or not array.size:
        raise OutputError(
            f"The output {name!r} is {reprlib.repr(value)}, which is no number and no array of "
            "numbers. Keep other data with the trial as info."
        )
    array.flags.writeable = False
    return array if array.ndim else array.item()
