"""What a study keeps of related studies: JSON data, so that it needs their files only once."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from binopt._inputs import OutputError
from binopt._study._goal import Goal
from binopt._study._study import Study
from binopt.space import Rows, Space

if TYPE_CHECKING:
    from binopt._study._result import Result

MAX_RESULTS = 2000  # of each study: the best half of them, and an even selection of the rest


def read_related(
    related: Any, space: Space, goal: Goal, own_path: Any = None
) -> list[dict[str, Any]]:
    """Return a record of each result or study file in `related`, which are only read.

    A record has a "name", the "sites" of `space` other than its `Fidelity`, the "designs" as lists
    of their values, the "objectives" with their signs, and "columns" of numbers by name.
    """
    is_list = isinstance(related, Iterable) and not isinstance(related, str | Mapping)
    records = []
    for number, each in enumerate(related if is_list else [related], start=1):
        if isinstance(each, str | os.PathLike):
            if own_path is not None and Path(each).resolve() == Path(own_path).resolve():
                raise ValueError(f"{each} is this study itself, and so cannot be a related one.")
            name, each = Path(each).name, Study.open(each).result()
        else:
            name = f"related {number}"
        records.append(_record(name, each, space, goal))
    return records


def related_rows(record: dict[str, Any], space: Space) -> tuple[Rows, list[int]]:
    """Return the rows of those designs of a record that `space` can code, and their indices."""
    designs = record["designs"]
    if space.fidelity is not None:
        index = space.names.index(space.fidelity)
        site, level = space.site_slices[index].start, space.blocks[index].values(np.zeros(1)).item()
        designs = [[*design[:site], level, *design[site:]] for design in designs]
    with suppress(ValueError):
        return space.rows_of(designs), list(range(len(designs)))
    rows = {}
    for index, design in enumerate(designs):
        with suppress(ValueError):
            rows[index] = space.rows_of([design])[0]
    return np.array(list(rows.values())).reshape(-1, space.n_columns), list(rows)


def _record(name: str, result: "Result", space: Space, own_goal: Goal) -> dict[str, Any]:
    from binopt._study._result import Result

    if not isinstance(result, Result):
        raise TypeError(
            f"related takes results or the paths of study files, not a {type(result).__name__}."
        )
    goal, sites = result.goal, _matching_sites(name, result.space, space)
    values = result.func_vals.reshape(-1, goal.n_objectives)
    used = np.flatnonzero(result.at_target & ~np.isnan(values[:, 0]))
    if len(used) > MAX_RESULTS:
        best, rest = np.split(used[np.argsort(goal.sign * values[used, 0])], [MAX_RESULTS // 2])
        used = np.union1d(best, rest[np.linspace(0, len(rest) - 1, len(best)).astype(int)])
    values, outputs = values[used], [result.outputs[index] for index in used]
    columns = {
        output: [each[output] for each in outputs]
        for output in (outputs[0] if outputs else ())
        if all(
            isinstance(each.get(output), float) and np.isfinite(each[output]) for each in outputs
        )
    }
    if any(map(callable, own_goal.objectives)):
        with suppress(OutputError):  # where they can, this study's functions score the outputs
            scores = [own_goal.score(each) for each in outputs]
            if all(np.isfinite(each).all() for each in scores):
                goal, values = own_goal, np.reshape(scores, (-1, own_goal.n_objectives))
    designs = result.space.values_of(result.rows[used])
    record = {
        "name": name,
        "sites": list(_design_sites(space)),
        "designs": [[design[site] for site in sites] for design in designs],
        "objectives": [
            [each, int(sign)] for each, sign in zip(goal.names, goal.signs, strict=True)
        ],
        "columns": columns | dict(zip(goal.names, values.T.tolist(), strict=True)),
    }
    if len(set(values[related_rows(record, space)[1], 0])) < 2:
        raise ValueError(
            f"There is nothing to learn from {name}: it needs two different values, of designs "
            f"that lie in {space}."
        )
    return record


def _design_sites(space: Space) -> dict[str, int]:
    """Return the index of each site by its name, without that of a `Fidelity`."""
    return {name: site for site, name in enumerate(space.site_names) if name != space.fidelity}


def _matching_sites(name: str, other: Space, space: Space) -> list[int]:
    """Return the sites of `other` in the order of those of `space`."""
    theirs, ours = _design_sites(other), _design_sites(space)
    if theirs.keys() == ours.keys():
        return [theirs[site] for site in ours]
    shapes = [
        [block.shape for key, block in zip(each.names, each.blocks, strict=True) if key != level]
        for each, level in ((each, each.fidelity or object()) for each in (other, space))
    ]
    # Only a dict names its entries, so any other space is matched by position.
    if shapes[0] != shapes[1] or other.form is space.form is dict:
        raise ValueError(
            f"A related study needs the same entries and shapes, but {name} is over {other}, and "
            f"this study over {space}."
        )
    return list(theirs.values())
