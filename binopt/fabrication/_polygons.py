"""Merging the pixels of a mask into polygons, in time proportional to its size.

Each run of pixels in a row is a rectangle. A depth-first search joins rectangles that share an
edge, and walking round its tree gives one outline for each connected piece. Shared edges that are
not in the tree remain as cuts of zero width, which is how GDSII represents holes.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Point: TypeAlias = tuple[int, int]


class _Link(NamedTuple):
    """A part of a rectangle's edge that it shares with the rectangle `other`."""

    other: int
    start: Point
    end: Point


def outlines(drawn: NDArray[np.bool_], max_vertices: int) -> Iterator[NDArray[np.int64]]:
    """Yield the corners (column, row) of each polygon. One with too many corners is split."""
    boundaries = _boundaries(drawn)
    is_done = [False] * len(boundaries)
    for root, boundary in enumerate(boundaries):
        if is_done[root]:
            continue
        is_done[root], n_rectangles = True, 1
        points, stack = [], [(root, step) for step in reversed(boundary)]
        while stack:
            rectangle, step = stack.pop()
            if not isinstance(step, _Link):
                points.append(step)
            elif not is_done[step.other] and 4 * (n_rectangles + 1) <= max_vertices:
                is_done[step.other], n_rectangles = True, n_rectangles + 1
                steps = boundaries[step.other]
                entry = steps.index(_Link(rectangle, step.end, step.start))
                detour = [step.start, *steps[entry + 1 :], *steps[:entry], step.end]
                stack.extend((step.other, each) for each in reversed(detour))
        yield _corners(np.array(points))


def _boundaries(drawn: NDArray[np.bool_]) -> list[list[Point | _Link]]:
    """Return the corners and the links of each rectangle, counterclockwise."""
    runs = _runs(drawn)
    starts = np.diff(drawn.astype(np.int8), axis=1, prepend=0) == 1
    run_at = starts.cumsum().reshape(drawn.shape) - 1
    below: list[list[_Link]] = [[] for _ in runs]
    above: list[list[_Link]] = [[] for _ in runs]
    for y, left, right in _runs(drawn[:-1] & drawn[1:]):
        lower, upper = run_at[y : y + 2, left].tolist()
        below[upper].append(_Link(lower, (left, y + 1), (right, y + 1)))
        above[lower].append(_Link(upper, (right, y + 1), (left, y + 1)))
    return [
        [(left, y), *down, (right, y), (right, y + 1), *reversed(up), (left, y + 1)]
        for (y, left, right), down, up in zip(runs, below, above, strict=True)
    ]


def _runs(drawn: NDArray[np.bool_]) -> list[list[int]]:
    """Return (row, first column, column after the last) of each run of drawn pixels."""
    rows, columns = np.nonzero(np.diff(drawn, axis=1, prepend=False, append=False))
    return np.column_stack([rows[::2], columns[::2], columns[1::2]]).tolist()


def _corners(points: NDArray[np.int64]) -> NDArray[np.int64]:
    """Drop repeated points, and those in the middle of a straight edge."""
    points = points[(points != np.roll(points, 1, axis=0)).any(axis=1)]
    return points[(np.roll(points, 1, axis=0) != np.roll(points, -1, axis=0)).all(axis=1)]
