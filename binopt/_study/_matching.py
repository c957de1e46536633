"""Finding the trials that a user means, by their numbers or by their designs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt._study._trial import Trial
from binopt.space import Real, Rows, Space

SINGLE_PRECISION_GAP = 1e-4  # of a range; in a very narrow one, float32 merges distant values


def by_numbers(trials: list[Trial], numbers: Sequence[Any]) -> list[Trial]:
    """Return the trials with these numbers, which must exist and differ."""
    for number in numbers:
        if type(number) is not int or not 0 <= number < len(trials):
            raise ValueError(
                f"There is no trial {number!r}; there are {len(trials)}, numbered from 0."
            )
    if twice := [number for number, count in Counter(numbers).items() if count > 1]:
        raise ValueError(f"Trial {twice[0]} is named twice.")
    return [trials[number] for number in numbers]


def check_designs(trials: Sequence[Trial], designs: Sequence[Trial | None]) -> None:
    """Raise if a design was passed along with the number of a trial that has another."""
    for trial, design in zip(trials, designs, strict=True):
        if design is not None and trial.key != design.key:
            raise ValueError(f"Trial {trial.number} is not the design that was passed.")


def undo_rounding(rows: Rows, known: Sequence[Trial], space: Space) -> Rows:
    """Return `rows`, with each that equals a `known` design in single precision replaced by it."""
    if space.size < np.inf or not known:
        return rows
    # The search takes a pass over all trials, so it is made only for rows that may need it.
    if not (is_single := _has_single_precision(rows, space)).any():
        return rows
    keys = {trial.key for trial in known}
    unknown = [i for i, key in enumerate(space.keys(rows)) if is_single[i] and key not in keys]

    def rounded(rows: Rows) -> list[bytes]:
        with np.errstate(over="ignore"):
            return [levels.tobytes() for levels in space.decode(rows).astype(np.float32)]

    exact = np.array([trial.row for trial in known])
    originals, rows = dict(zip(rounded(exact), exact, strict=True)), rows.copy()
    for index, key in zip(unknown, rounded(rows[unknown]), strict=True):
        if key in originals and np.abs(originals[key] - rows[index]).max() < SINGLE_PRECISION_GAP:
            rows[index] = originals[key]
    return rows


def _has_single_precision(rows: Rows, space: Space) -> NDArray[np.bool_]:
    """Return whether each row has a block of reals that rounding to float32 would not change."""
    found = np.zeros(len(rows), dtype=bool)
    for block, columns in zip(space.blocks, space.slices, strict=True):
        if isinstance(block, Real):
            levels = block.decode(rows[:, columns])
            with np.errstate(over="ignore"):
                rounded = levels.astype(np.float32).astype(float)
            found |= (block.decode(block.encode(rounded)) == levels).all(axis=1)
    return found
