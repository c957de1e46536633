"""A space as plain data, which JSON can keep and a person can type as TOML."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from binopt.constraints import Constraint, ConstraintLike, name_of
from binopt.space._blocks import Block
from binopt.space._categories import Binary, Categorical, Fidelity
from binopt.space._layout import Layout
from binopt.space._numbers import Integer, Real

_BLOCKS = {cls.__name__.lower(): cls for cls in (Binary, Categorical, Integer, Real, Fidelity)}
_FUNCTIONS = ["canonical", "repair"]
_PARTS = ["blocks", "constraints", "candidates", *_FUNCTIONS]


def describe(
    layout: Layout, constraints: Iterable[ConstraintLike], **functions: Callable[..., Any] | None
) -> dict[str, Any]:
    """Return the description of a space that has these parts."""
    data = {"blocks": describe_blocks(layout)}
    if constraints:
        data["constraints"] = list(map(_describe_constraint, constraints))
    return data | {part: name_of(each) for part, each in functions.items() if each is not None}


def describe_blocks(layout: Layout) -> Any:
    """Return the description of one block, or a list of them."""
    blocks = list(map(_describe_block, layout.blocks))
    if layout.form is dict:  # still a list, since the order of keys is easily lost
        blocks = [{"name": name} | block for name, block in zip(layout.names, blocks, strict=True)]
    return blocks if layout.form else blocks[0]


def read_description(data: Any, ignore_functions: bool) -> tuple[Any, list[Constraint]]:
    """Return the blocks and the constraints that `data` describes."""
    _check_table(data, "The description of a space", known=_PARTS, needed=["blocks"])
    entries = data.get("constraints", [])
    if not isinstance(entries, list):
        raise ValueError("constraints must be a list; in TOML, start each with [[constraints]].")
    functions = [data[part] for part in _FUNCTIONS if part in data]
    types = {k: c for k, c in Constraint.types.items() if c.__module__.startswith("binopt.")}
    constraints = []
    for number, entry in enumerate(entries, 1):
        # A function, or a user's own subclass of Constraint, is described with a name.
        if isinstance(entry, Mapping) and "name" in entry and entry.get("type") not in [*types]:
            functions.append(entry["name"])
        else:
            constraints.append(_build(entry, types, f"Constraint {number}"))
    if functions and not ignore_functions:
        raise ValueError(
            f"This space needs the Python functions {functions}, which a description cannot hold. "
            "Build it in Python, and pass them as constraints=, canonical= or repair=."
        )
    return read_blocks(data["blocks"]), constraints


def _describe_block(block: Block) -> dict[str, Any]:
    data: dict[str, Any]
    if isinstance(block, Integer | Real):
        data = {"type": "real" if isinstance(block, Real) else "integer"}
        data |= {"low": block.low, "high": block.high} | ({"log": True} if block.log else {})
        data |= {"step": block.step} if block.step else {}
    elif isinstance(block, Fidelity):  # as pairs, since JSON has only text keys, in no order
        pairs = zip(block.categories, block.costs.tolist(), strict=True)
        data = {"type": "fidelity", "costs": [[_as_json(level), cost] for level, cost in pairs]}
    else:
        assert isinstance(block, Categorical)
        data = {"type": "categorical", "categories": list(map(_as_json, block.categories))}
        if block.descriptors is not None:
            data["components"] = block.descriptors.tolist()
        elif block.categories == (0, 1) and block.dtype == int:
            data = {"type": "binary"}
    return data | ({"shape": list(block.shape)} if block.shape else {})


def _describe_constraint(constraint: ConstraintLike) -> dict[str, Any]:
    if not isinstance(constraint, Constraint):
        return {"type": "function", "name": name_of(constraint)}
    data = constraint.describe()
    return data | ({"value": _as_json(data["value"])} if "value" in data else {})


def _as_json(value: Any) -> Any:
    is_finite_float = type(value) is float and math.isfinite(value)
    if not (value is None or type(value) in (str, int, bool) or is_finite_float):
        raise ValueError(
            f"The category {value!r} cannot be stored. Use text, finite numbers, True, False or "
            "None, and look the object up in your function."
        )
    return value


def read_blocks(entries: Any) -> Any:
    """Return the block, or the list or dict of blocks, that `entries` describes."""
    if not isinstance(entries, list):
        return _read_block(entries, "The block")
    names, blocks = [], []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, Mapping) and "name" in entry:
            entry = dict(entry)
            names.append(name := entry.pop("name"))
            if not isinstance(name, str) or not name or name in names[:-1]:
                raise ValueError(f"Block {number} needs a text of its own as name, not {name!r}.")
        blocks.append(_read_block(entry, f"Block {number}"))
    if 0 < len(names) < len(blocks):
        raise ValueError(f"Only the blocks {names} have a name; give one to all, or to none.")
    return dict(zip(names, blocks, strict=True)) if names else blocks


def _read_block(entry: Any, place: str) -> Block:
    if not (isinstance(entry, Mapping) and "components" in entry):
        return _build(entry, _BLOCKS, place)
    rest = {key: value for key, value in entry.items() if key != "components"}
    block = _build(rest, {"categorical": Categorical}, place)
    with suppress(TypeError, ValueError):
        block.descriptors = matrix = np.array(entry["components"], dtype=float)
        if matrix.ndim == 2 and len(matrix) == block.n_levels and np.isfinite(matrix).all():
            return block
    raise ValueError(f"{place} needs a row of numbers for each category as its components.")


def _build(entry: Any, kinds: Mapping[str, Any], place: str) -> Any:
    """Call the class that ``entry["type"]`` names, with the other keys as its arguments."""
    kind = entry.get("type") if isinstance(entry, Mapping) else None
    if not isinstance(kind, str) or kind.lower() not in kinds:
        raise ValueError(f"{place} needs a type, one of {list(kinds)}; it is {entry!r}.")
    parameters = inspect.signature(cls := kinds[kind.lower()]).parameters
    needed = [name for name, each in parameters.items() if each.default is each.empty]
    _check_table(entry, place, known=["type", *parameters], needed=needed)
    try:
        return cls(**{name: value for name, value in entry.items() if name != "type"})
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _check_table(table: Any, place: str, known: list[str], needed: list[str]) -> None:
    if not isinstance(table, Mapping):
        raise ValueError(f"{place} must be a table with the keys {needed}, not {table!r}.")
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"{place} has the unknown keys {unknown}; it takes {known}.")
    if missing := [key for key in needed if key not in table]:
        raise ValueError(f"{place} lacks the keys {missing}.")
